from jobs.models.job import Job, Revision, Slot
from jobs.models.run import Run
from jobs.models.sighting import Exemption, Sighting
from jobs.models.steplog import StepRecord

__all__ = ["Exemption", "Job", "Revision", "Run", "Sighting", "Slot", "StepRecord"]
