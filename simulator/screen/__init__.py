"""What a phone shows, and how it answers touches and keys."""
