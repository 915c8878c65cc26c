"""Export core's models."""

from core.models.access import ApiKey, ReadyGroup, RememberedReply, Scope
from core.models.audit import AuditEntry, Route
from core.models.change import Change, ChangeFeed
from core.models.deployment import Deployment
from core.models.secret import Secret
from core.models.setting import Setting
from core.models.stored_file import FileChunk, StoredFile
from core.models.worker import Worker

__all__ = [
    "ApiKey",
    "AuditEntry",
    "Change",
    "ChangeFeed",
    "Deployment",
    "FileChunk",
    "ReadyGroup",
    "RememberedReply",
    "Route",
    "Scope",
    "Secret",
    "Setting",
    "StoredFile",
    "Worker",
]
