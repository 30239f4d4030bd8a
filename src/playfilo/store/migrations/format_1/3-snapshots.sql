-- What each session saw of the project's files, in the order of time. `snapshot` is NULL where none could be taken.
CREATE TABLE pf_snapshots (seq INTEGER PRIMARY KEY, session TEXT NOT NULL, node TEXT, snapshot TEXT, moment TEXT NOT NULL);
CREATE INDEX pf_snapshots_node ON pf_snapshots(node, seq);
CREATE INDEX pf_snapshots_session ON pf_snapshots(session, seq);
