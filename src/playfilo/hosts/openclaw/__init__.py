"""Playfilo as OpenClaw's agent harness. `plugin/` runs in OpenClaw, and starts this package for each turn."""
