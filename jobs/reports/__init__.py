"""Reports across jobs: a day's table, a month's sheet, and the daily summary for a channel."""
