"""Ways for other programs to drive Playfilo."""
