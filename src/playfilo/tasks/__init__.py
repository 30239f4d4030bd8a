"""Running work on branches of its own. A task is one more head on the graph, run by the same loop."""
