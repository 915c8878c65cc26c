"""Register the admin pages of channels, the inbox and the alert logs."""

from notify.admin import channels, inbox, logs

__all__ = ["channels", "inbox", "logs"]
