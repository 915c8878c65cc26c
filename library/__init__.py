"""Store apps and media, and keep the right ones on every phone."""
