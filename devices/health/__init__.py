"""Probe and self-test phones, and keep their state."""
