"""Declare the signal by which higher apps take part in saving a job."""

from django.dispatch import Signal

# Sent with `job` and the `previous` revision or None, inside the transaction that publishes a revision.
# A receiver returns a list of warnings.
job_published = Signal()
