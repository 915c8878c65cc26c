"""Send outgoing HTTP requests."""
