"""Register the library's admin pages."""

from library.admin import drift, files, rollouts, subscriptions

__all__ = ["drift", "files", "rollouts", "subscriptions"]
