"""Entries, messages, node ids and context. Pure: no I/O."""
