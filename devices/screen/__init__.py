"""Parse a phone's screen, match selectors on it, and propose them."""
