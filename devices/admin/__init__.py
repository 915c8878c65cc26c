from devices.admin import found, groups, hosts, phones

__all__ = ["found", "groups", "hosts", "phones"]
