"""Save jobs and custom actions as revisions, without causing a repeat."""
