"""Fire schedules, and queue, pace and stop runs."""
