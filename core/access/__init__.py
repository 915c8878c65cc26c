"""Who may do what: actors, roles, API keys, logins and the audit log."""
