"""Commands for getting ready to work."""
