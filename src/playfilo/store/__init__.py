"""The graph in SQL."""
