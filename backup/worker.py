"""Pause every host's worker during a restore."""

from backup import maintenance
from core.worker import services

services.pause_while(maintenance.restore_is_running)
