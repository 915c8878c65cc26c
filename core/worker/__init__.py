"""Run a host's worker: its services, pollers, scheduler, periodic tasks and retention."""
