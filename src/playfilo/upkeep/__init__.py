"""Looking after a home: fsck, forget, gc."""
