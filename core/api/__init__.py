"""Serve core's API routes, and provide the helpers for every app's."""

from core.api.routes import router

__all__ = ["router"]
