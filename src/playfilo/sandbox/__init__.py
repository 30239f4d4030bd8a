"""Where and how a command runs, and what the model may do unasked."""
