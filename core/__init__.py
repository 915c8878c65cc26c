"""What every other app stands on: the clock, settings, secrets, the audit log and the background services."""
