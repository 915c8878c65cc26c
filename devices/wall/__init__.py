"""Live pictures of the fleet, and working one phone by hand."""
