"""Record the values of accounts, and read them as tables and trends."""
