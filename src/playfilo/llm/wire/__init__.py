"""The four protocols, on pydantic-ai's model layer. Slow to import: only `remote` does so, and only the one needed."""
