"""Timings on simulated phones, each beside its baseline. docs/developers/performance.md has figures and method."""
