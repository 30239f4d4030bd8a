"""Commands that bring sessions in, or send them out."""
