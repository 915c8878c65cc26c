"""Report the site's own health checks and metrics."""
