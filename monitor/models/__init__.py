"""Store monitor tasks and what they observe."""

from monitor.models.content import Comment, Creator, CreatorSnapshot, Post, Snapshot
from monitor.models.event import Event
from monitor.models.labels import Alias, Tag, Tagging
from monitor.models.task import Target, Task, TaskRun

__all__ = [
    "Alias",
    "Comment",
    "Creator",
    "CreatorSnapshot",
    "Event",
    "Post",
    "Snapshot",
    "Tag",
    "Tagging",
    "Target",
    "Task",
    "TaskRun",
]
