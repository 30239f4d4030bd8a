"""The SQL behind fsck, forget and gc."""
