-- The files that a session's `write` and `edit` changed, which tells them from what another session's command did meanwhile.
-- `mark` is the latest `pf_snapshots.seq` at the time. `file` is a hash of the path, or '' for a command in the same span.
CREATE TABLE pf_writes (session TEXT NOT NULL, mark INTEGER NOT NULL, file TEXT NOT NULL);
CREATE INDEX pf_writes_mark ON pf_writes(mark);
