"""The on-phone server of uiautomator2 (u2.jar)."""
