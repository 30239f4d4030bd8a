"""Commands that look at the history, or move in it."""
