"""Where new files come from."""
