"""Snapshots of a project's files."""
