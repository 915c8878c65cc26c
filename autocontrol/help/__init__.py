"""Serve the manual in docs/ as the panel's help. It needs no login, no database and no network."""
