"""Commands that serve another program: an editor, an agent or a browser."""
