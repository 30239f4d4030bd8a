"""Read-only questions about the user's own repository."""
