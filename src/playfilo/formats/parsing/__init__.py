"""What the readers share: from bytes to records, and from records to linked entries."""
