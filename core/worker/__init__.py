"""A host's worker: its services, periodic tasks and retention."""
