"""A small Android shell and its programs."""
