"""Find phones, and tell one from another."""
