"""The loop: request, retry, tools, compaction and queues."""
