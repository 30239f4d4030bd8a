"""Measures what the memory tools do for a real model. See docs/evaluation.md."""
