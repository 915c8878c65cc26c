"""Enter what a person did while building a job in that job's ledger."""
