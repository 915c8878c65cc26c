"""Run device tasks: work that any process asks of a phone's own host."""
