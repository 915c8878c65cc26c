"""Show a phone's screen, and turn a pointed-at element into a selector."""
