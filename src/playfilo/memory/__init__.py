"""Questions about the graph, and their answers as text."""
