"""Backs up and restores whatever models are installed. Apps take part through their `restoring.py`."""
