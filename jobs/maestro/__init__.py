"""Convert Maestro flows to jobs. The entry point is `flows.convert`."""
