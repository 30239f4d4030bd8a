"""Keeping secrets out, applied where text enters a session or leaves for a file.

A store has one `Redactor`, which its sessions and their tools share.
"""

from playfilo.redaction.redactor import MaskedStream, Redactor

__all__ = ["MaskedStream", "Redactor"]
