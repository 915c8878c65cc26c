"""Read and store APKs and media files."""
