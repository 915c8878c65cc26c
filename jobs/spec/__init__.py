"""Parse and validate job files."""
