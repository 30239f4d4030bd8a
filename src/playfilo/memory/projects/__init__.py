"""Which project a folder belongs to, through moves and clones."""

from playfilo.memory.projects.recognising import author_at, project_at

__all__ = ["author_at", "project_at"]
