"""The tools that the model is given."""
