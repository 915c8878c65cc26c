"""Simulate adbd, the adb server, and the services that both reach."""
