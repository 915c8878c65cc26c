"""Learn from the phones which accounts they have, and report those that are new, gone or signed out."""
