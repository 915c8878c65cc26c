"""The step types. Each is one class: validation, the editor's form and the reference all come from it."""

from jobs.steps import actions, apps, blocks, elements, flow, gestures, lists

__all__ = ["actions", "apps", "blocks", "elements", "flow", "gestures", "lists"]
