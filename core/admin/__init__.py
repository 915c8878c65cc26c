"""Register the admin pages for users, API keys, secrets, settings and the audit log."""

from core.admin import apikeys, audit, people, secrets, settings

__all__ = ["apikeys", "audit", "people", "secrets", "settings"]
