"""Preview and apply a restore."""
