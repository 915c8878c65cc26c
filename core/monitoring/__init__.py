"""The site's own health checks and metrics."""
