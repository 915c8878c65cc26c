"""Maestro flows as jobs. `flows.convert` is the way in."""
