"""The conversation loop with the model."""
