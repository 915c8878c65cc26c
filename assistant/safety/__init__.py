"""What the model may do unasked, and approvals for the rest."""
