"""Models at a cloud, with the credentials that the user already has for it."""
