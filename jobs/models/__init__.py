"""Define the models of jobs, their runs and their progress."""

from jobs.models.account_label import AccountLabel
from jobs.models.account_list_use import AccountListUse
from jobs.models.action import Action, StepDefault
from jobs.models.blanket_doubt import BlanketDoubt, BlanketIdentity
from jobs.models.calendar import Calendar, ScheduleState
from jobs.models.job import Draft, Job, Revision, ScheduleSlot
from jobs.models.lock import ScreenLock
from jobs.models.picture import RunPicture
from jobs.models.run import Run, SecretParameter
from jobs.models.seen_identity import Exemption, SeenIdentity
from jobs.models.sheet import Sheet, SheetRow
from jobs.models.steplog import StepRecord, StepTally
from jobs.models.summary import DailySummary
from jobs.models.watcher import Watcher

__all__ = [
    "AccountLabel",
    "AccountListUse",
    "Action",
    "BlanketDoubt",
    "BlanketIdentity",
    "Calendar",
    "DailySummary",
    "Draft",
    "Exemption",
    "Job",
    "Revision",
    "Run",
    "RunPicture",
    "ScheduleSlot",
    "ScheduleState",
    "ScreenLock",
    "SecretParameter",
    "SeenIdentity",
    "Sheet",
    "SheetRow",
    "StepDefault",
    "StepRecord",
    "StepTally",
    "Watcher",
]
