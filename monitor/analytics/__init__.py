"""Compute growth, rankings and reports."""
