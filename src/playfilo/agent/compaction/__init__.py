"""Making room in a context. Nothing is deleted: each cut is one more entry on the path."""

from playfilo.agent.compaction.compacting import compact, make_room, recover_from_overflow

__all__ = ["compact", "make_room", "recover_from_overflow"]
