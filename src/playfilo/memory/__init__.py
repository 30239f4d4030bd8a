"""Questions about the graph: life, recall, trace, search."""
