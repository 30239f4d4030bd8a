"""The `[snapshots]` settings."""

from dataclasses import dataclass

MEGABYTE = 1_000_000


@dataclass(frozen=True)
class SnapshotSettings:
    enabled: bool = True
    max_file_mb: float = 10
    max_new_files: int = 100_000
    """How many files one snapshot may add. Past that, it skips the fullest folders."""
    max_new_mb: float = 500
    timeout_seconds: float = 30
    """How long to wait for the list of changed files, or for another process's snapshot."""
    home_folder: bool = False
    """Whether a project may be the user's whole home folder, or one above it."""
