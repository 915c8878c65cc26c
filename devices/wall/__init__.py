"""Show live pictures of the fleet, and let a person control one phone by hand."""
