"""Building a job by pointing at a phone's screen, and trying its steps there."""
