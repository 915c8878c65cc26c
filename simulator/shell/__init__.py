"""Simulate a small Android shell and its programs."""
