"""The site's pop-up rules: reading them, proposing them, and keeping them off commit steps."""
