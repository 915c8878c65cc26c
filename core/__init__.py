"""Provide what every other app uses: the clock, settings, secrets, the audit log and the background services."""
