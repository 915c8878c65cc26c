"""Edit rosters and work lists."""
