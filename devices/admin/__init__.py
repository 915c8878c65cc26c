"""Register the admin pages for phones, groups, hosts and found phones."""

from devices.admin import found, groups, hosts, phones

__all__ = ["found", "groups", "hosts", "phones"]
