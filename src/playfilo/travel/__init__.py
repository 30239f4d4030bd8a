"""Moving a head with its files."""
