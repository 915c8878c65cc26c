"""Database plumbing: shared connections, group commit, bulk writes and file checks."""
