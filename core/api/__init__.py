"""Core's own routes, and what every app's routes are written with."""

from core.api.routes import router

__all__ = ["router"]
