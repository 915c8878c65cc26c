"""Turn jobs, boards, runs, steps and ledger entries into plain data, for `--json` and the API."""

from collections.abc import Iterator
from typing import Any

from backup import maintenance
from dedup import corrections, identities
from dedup.models import LedgerEntry, LedgerQuerySet
from jobs.models import Job, Run, StepRecord
from jobs.progress.board import Board
from jobs.progress.filters import BoardFilter
from jobs.progress.rows import OUTSTANDING, Cell, DetailedRow
from jobs.publishing import stalls


def job_data(job: Job) -> dict[str, Any]:
    hold = maintenance.current_hold() if job.enabled else None
    return {
        "id": job.pk,
        "name": job.name,
        "key": job.key,
        "revision": job.published.number,
        "enabled": job.enabled,
        "archived": bool(job.archived_at),
        "paused": str(job.paused_because or (hold.reason if hold else "")),
        "next_run": None if hold else job.next_slot_at,
        "stalled": " ".join(map(str, stalls.warnings_of(job))),
    }


def board_data(board: Board, wanted: BoardFilter | None = None, limit: int | None = None) -> dict[str, Any]:
    """Describe a whole board. The filter and the limit apply only to `accounts`, which has the cells."""
    outstanding = board.detailed([row for row in board.rows if row.status in OUTSTANDING])
    return {
        **board.summary(),
        "period": board.period.label,
        "complete": board.complete,
        "is_day_off": board.is_day_off,
        "counts": board.counts,
        "why": {row.name: why for row in outstanding if (why := row.why)},
        "unconfirmed": sorted(row.name for row in board.unconfirmed),
        "unseen": [*map(str, board.unseen)],
        "warnings": [*map(str, board.warnings)],
        "phones_not_finished": [str(phone.device) for phone in board.phones_without_pass],
        "chores": [
            {"name": chore.name, "period": chore.period.label, "counts": chore.counts} for chore in board.chores
        ],
        "accounts": [account_data(row) for row in (wanted or BoardFilter()).detailed_rows(board, limit)],
    }


def account_data(row: DetailedRow) -> dict[str, Any]:
    return {
        "identity": row.name,
        "name": row.display_name,
        "owner": row.owner,
        "phone": row.phone,
        "status": row.status.value,
        "version": row.version,
        "cells": [_cell_data(cell) for cell in row.cells.values()],
    }


def _cell_data(cell: Cell) -> dict[str, Any]:
    return {
        "chore": cell.block,
        "status": cell.status.value,
        "period": cell.period,
        "done": cell.done,
        "times": cell.times,
        "acted_at": cell.when,
        "due_at": cell.due_at,
        "evidence": cell.evidence and cell.evidence.value,
        "by_hand": cell.by_hand,
        "proof_id": cell.proof_id,
        "why": str(cell.why),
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
        "parameters": run.shown_parameters,
        "goes_first": bool(run.put_first_at),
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


def entries_data(entries: LedgerQuerySet) -> Iterator[dict[str, Any]]:
    """Serialize many entries. It reads named rows, which are far quicker to build than models."""
    columns = ("pk", "job_name", "block", "identity", "period", "turn", "state", "device_name", "run_id", "acted_at")
    rows: Iterator[Any] = entries.values_list(*columns, "note", "evidence", named=True).iterator()
    return map(entry_data, rows)


def entry_data(entry: LedgerEntry) -> dict[str, Any]:
    return {
        "id": entry.pk,
        "job": entry.job_name,
        "block": entry.block,
        "identity": identities.display_text(entry.identity, entry.device_name),
        "period": entry.period,
        "turn": entry.turn,
        "state": entry.state,
        "device": entry.device_name,
        "run": entry.run_id or None,
        "acted_at": entry.acted_at,
        "note": str(entry.note),
        "evidence": entry.evidence,
        "version": corrections.version_of(entry),
    }
