"""Store named secrets, keep the keys that encrypt them, and mask them in text."""
