"""Turn jobs, boards, runs, steps and ledger entries into plain data, for `--json` and the API."""

from collections import defaultdict
from typing import Any

from dedup import corrections
from dedup.models import LedgerEntry
from jobs.models import Job, Run, StepRecord
from jobs.progress.board import Board
from jobs.publishing import stalls


def job_data(job: Job) -> dict[str, Any]:
    return {
        "id": job.pk,
        "name": job.name,
        "key": job.key,
        "revision": job.published.number,
        "enabled": job.enabled,
        "archived": bool(job.archived_at),
        "paused": str(job.paused_because),
        "next_run": job.next_slot_at,
        "stalled": " ".join(map(str, stalls.warnings_of(job))),
    }


def board_data(board: Board) -> dict[str, Any]:
    return {
        **board.summary(),
        "period": board.period.label,
        "complete": board.complete,
        "why": _reasons(board),
        "unconfirmed": sorted({line.name for line in board.unconfirmed}),
        "unseen": [*map(str, board.unseen)],
        "warnings": [*map(str, board.warnings)],
        "phones_not_finished": [str(phone.device) for phone in board.phones_without_pass],
    }


def _reasons(board: Board) -> dict[str, str]:
    """Give each identity's reason. One that is outstanding in several blocks gets each block's, by name."""
    lines = defaultdict(list)
    for line in board.outstanding:
        if line.why:
            lines[line.name].append(line)
    return {
        name: " ".join(f"{line.block}: {line.why}" for line in own)
        if len({str(line.why) for line in own}) > 1
        else str(own[0].why)
        for name, own in lines.items()
    }


def run_data(run: Run) -> dict[str, Any]:
    return {
        "id": run.pk,
        "job_id": run.job_id,
        "job": run.job.name,
        "device_id": run.device_id,
        "device": str(run.device),
        "attempt": run.attempt,
        "status": run.status,
        "trigger": run.trigger,
        "reason": str(run.reason),
        "unseen": str(run.unseen),
        "failed_step": run.failed_step,
        "has_screenshot": bool(run.screenshot),
        "queued_at": run.queued_at,
        "started_at": run.started_at,
        "finished_at": run.finished_at,
        "dropped_rows": run.dropped_rows,
    }


def step_data(row: StepRecord) -> dict[str, Any]:
    fields = ("path", "label", "type", "selector", "result", "duration_ms", "started_at")
    whose = {"run": row.run_id, "job": row.job_name, "device": row.device_name}
    return whose | {name: getattr(row, name) for name in fields} | {"detail": str(row.detail)}


def entry_data(entry: LedgerEntry) -> dict[str, Any]:
    return {
        "id": entry.pk,
        "job": entry.job_name,
        "block": entry.block,
        "identity": str(entry.display_name),
        "period": entry.period,
        "state": entry.state,
        "device": entry.device_name,
        "run": entry.run_id or None,
        "acted_at": entry.acted_at,
        "note": str(entry.note),
        "evidence": entry.evidence,
        "version": corrections.version_of(entry),
    }
