"""Named secrets, the keys that encrypt them, and hiding them in text."""
