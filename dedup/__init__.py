"""The ledger that lets each identity act once a period. It knows nothing of steps or screens."""
