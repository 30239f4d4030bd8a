"""Making room in a context. Nothing is deleted: each cut is one more entry on the path."""

from playfilo.agent.compaction.compacting import compact, compact_if_nearly_full, learn_window

__all__ = ["compact", "compact_if_nearly_full", "learn_window"]
