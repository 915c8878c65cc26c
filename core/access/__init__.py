"""Control access with actors, roles, API keys, logins and the audit log."""
