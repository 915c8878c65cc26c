"""The job file: reading it, its shape, and the checks that a job passes before it is saved."""
