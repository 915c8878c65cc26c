"""Decide what the model may do unasked, and get approval for the rest."""
