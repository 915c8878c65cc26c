"""Run queued jobs on phones: dispatcher → execution → step_runner → block_runner → finishing."""
