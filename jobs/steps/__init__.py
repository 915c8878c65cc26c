"""The step types. Each is one class: validation, the editor's form and the reference all come from it."""

from jobs.steps import apps, blocks, elements, flow, gestures

__all__ = ["apps", "blocks", "elements", "flow", "gestures"]
