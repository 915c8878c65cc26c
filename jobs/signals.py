from django.dispatch import Signal

# Sent with `job`, inside the transaction that saves its first revision. A receiver returns a list of warnings.
job_created = Signal()
