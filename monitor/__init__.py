"""The content monitor: what is new, and what is growing."""
