"""Which step wrote a line of the project.

`revisions.py` reads a file's changes from the snapshots, `lines.py` replays them, and `inquiry.py` gives the credit.
`files.py` and `commits.py` ask the questions.
"""
