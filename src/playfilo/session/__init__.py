"""One head: appending to it, with its file kept level, through any failure of the store."""
