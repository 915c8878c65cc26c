"""Enter what was done on a phone while a job was built in that job's ledger."""
