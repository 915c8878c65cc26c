"""Growth, rankings, charts and reports."""
