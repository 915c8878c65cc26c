"""Moving in from the older auto_control system. `moving.move_in` is the way in."""
