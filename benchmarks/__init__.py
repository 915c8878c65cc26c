"""Timings, each beside its baseline. Phones are simulated. docs/performance.md has the figures and the method."""
