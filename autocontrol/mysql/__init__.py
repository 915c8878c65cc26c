"""Django's MySQL backend, made to compare text as SQLite does."""
