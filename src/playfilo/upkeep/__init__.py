"""Looking after a store: checking and repairing it, forgetting, and freeing space."""
