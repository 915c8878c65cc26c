"""Simulate uiautomator2's on-phone server (u2.jar)."""
