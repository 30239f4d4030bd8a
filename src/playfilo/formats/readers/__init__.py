"""One reader for each program. `programs.py` lists them."""
