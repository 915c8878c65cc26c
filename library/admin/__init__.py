from library.admin import drift, files, policy, rollouts

__all__ = ["drift", "files", "policy", "rollouts"]
