"""Plan and carry out installs on phones."""
