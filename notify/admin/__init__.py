from notify.admin import channels, inbox, logs

__all__ = ["channels", "inbox", "logs"]
