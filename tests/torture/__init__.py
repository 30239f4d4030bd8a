"""`make torture`: kill, crowd, starve and fuzz Playfilo, then look for anything lost."""
