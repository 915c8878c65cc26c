from assistant.admin import console, recipes

__all__ = ["console", "recipes"]
