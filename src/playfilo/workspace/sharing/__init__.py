"""Snapshots on their way to and from a store."""
