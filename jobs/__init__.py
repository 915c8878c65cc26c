"""Jobs, their steps, their runs and the progress board."""
