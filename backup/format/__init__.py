"""Write and read the backup file."""
