"""Keep the pool of phones and the lease on each, and drive them."""
