"""Edit named calendars, and look up public holidays."""
