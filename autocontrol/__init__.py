"""Configure and start the Django project: settings, URLs and commands."""

__version__ = "0.1.0"

# Our own top-level packages, for those who must know them before Django has started.
PACKAGES = (
    "autocontrol",
    "devices",
    "jobs",
    "editor",
    "dedup",
    "accounts",
    "monitor",
    "library",
    "notify",
    "backup",
    "assistant",
    "core",
)
