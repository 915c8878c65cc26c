"""Rosters and work lists."""
