from core.admin import apikeys, audit, people, secrets, settings

__all__ = ["apikeys", "audit", "people", "secrets", "settings"]
