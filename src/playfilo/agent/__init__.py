"""The session, the loop and what it calls."""
