"""Leave trials out of backups."""

from backup import hooks
from core.phrases import phrase

hooks.leave_out("editor.Trial", because=phrase("It is live state."))
