"""Copies of a project's files for tasks to work in. Each is a work tree of its own, under `tasks/` in the home."""
