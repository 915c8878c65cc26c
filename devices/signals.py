"""Declare the signal by which higher apps learn that a phone was replaced."""

from django.dispatch import Signal

# Sent inside the transaction, with the `phones` whose records now stand for other handsets.
handsets_exchanged = Signal()
