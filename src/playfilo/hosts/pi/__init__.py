"""Playfilo inside an unpatched Pi: an extension that relays, and the child process that it relays to."""
