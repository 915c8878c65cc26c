"""Poll release feeds, and download their new files."""
