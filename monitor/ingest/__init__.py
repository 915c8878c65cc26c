"""Turn what a source read into stored posts, comments and profiles."""
