"""Work out and report who is done and who is missing."""
