"""Build a visit by pointing at a phone, one question at a time."""
