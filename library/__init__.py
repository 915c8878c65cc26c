"""The right apps and media on every phone."""
