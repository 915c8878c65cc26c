"""Keep a name that the released migration 0005_trials imports. The model is `editor.models.Trial`."""


def _unused_id() -> int:
    return 0
