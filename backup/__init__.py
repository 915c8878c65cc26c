"""Back up and restore every installed model. Apps take part through their `backup_hooks.py`."""
