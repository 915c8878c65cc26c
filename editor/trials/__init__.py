"""Try steps on one phone, with the real runner."""
