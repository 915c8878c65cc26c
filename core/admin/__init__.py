from core.admin import audit, secrets

__all__ = ["audit", "secrets"]
