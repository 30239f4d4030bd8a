"""The full-text index. Text is cut into terms here, not by the database, so every store finds the same nodes."""
