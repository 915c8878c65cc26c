"""Simulate a phone's screen, and its response to touches and keys."""
