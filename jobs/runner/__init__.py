"""From a queued run to a phone: dispatcher → execution → context and guard → steps, and then finishing."""
