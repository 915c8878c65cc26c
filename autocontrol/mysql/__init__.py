"""Make Django's MySQL backend compare text as SQLite does."""
