"""Send alerts through channels, and keep the inbox of decisions that wait for a person."""
