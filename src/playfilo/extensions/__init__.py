"""Code that a user plugs in: Python extensions, slash commands and MCP servers."""
