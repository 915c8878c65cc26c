"""Compute growth, rankings, charts and reports."""
