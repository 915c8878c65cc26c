"""Define the API's replies. Each describes a function of `jobs.serializers`, so the API and `--json` say the same."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, ClassVar

from django.db.models import Model
from ninja import Schema
from pydantic import model_validator

from dedup.models import Evidence, State
from jobs import serializers
from jobs.models.run import Status, Trigger
from jobs.models.steplog import Result


class Record(Schema):
    """A schema that serializes a model with its `record` function."""

    record: ClassVar[Callable[[Any], dict[str, Any]]]

    @model_validator(mode="wrap")
    @classmethod
    def _from_model(cls, value: Any, handler: Callable[[Any], Any]) -> Any:
        return handler(cls.record(value) if isinstance(value, Model) else value)


class JobOut(Record):
    record = serializers.job_data

    id: int
    name: str
    key: str
    revision: int
    enabled: bool
    archived: bool
    paused: str
    next_run: datetime | None
    stalled: str


class RunOut(Record):
    record = serializers.run_data

    id: int
    job_id: int
    job: str
    device_id: int
    device: str
    attempt: int
    status: Status
    trigger: Trigger
    parameters: dict[str, str]
    goes_first: bool
    reason: str
    unseen: str
    failed_step: str
    has_screenshot: bool
    queued_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    dropped_rows: int


class StepOut(Record):
    record = serializers.step_data

    run: int
    job: str
    device: str
    path: str
    label: str
    type: str
    selector: str
    result: Result
    detail: str
    duration_ms: int
    started_at: datetime


class EntryOut(Record):
    record = serializers.entry_data

    id: int
    job: str
    block: str
    identity: str
    period: str
    turn: int | None
    state: State
    device: str
    run: int | None
    acted_at: datetime | None
    note: str
    evidence: Evidence | None
    version: str


class FaultOut(Schema):
    reason: str
    line: int | None
    step: str
    field: str
    location: list[str | int]
