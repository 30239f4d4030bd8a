CREATE TABLE pf_meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- Where each node stands. `seq` is the node's short name in our other tables and never changes; the rest is derived.
-- A line is an unbranched run, named by the `seq` of its first node, so a path is a few ranges of one index.
CREATE TABLE pf_nodes (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, line INTEGER NOT NULL, depth INTEGER NOT NULL, kind TEXT NOT NULL);
CREATE INDEX pf_nodes_place ON pf_nodes(line, depth);

-- Derived: where each line but a root's leaves its parent line.
CREATE TABLE pf_lines (line INTEGER PRIMARY KEY, parent_line INTEGER NOT NULL, parent_depth INTEGER NOT NULL);
CREATE INDEX pf_lines_parent ON pf_lines(parent_line, parent_depth);

-- Derived: where each row of action_log arrived.
CREATE TABLE pf_arrivals (action INTEGER PRIMARY KEY, line INTEGER, depth INTEGER);
CREATE INDEX pf_arrivals_place ON pf_arrivals(line, depth, action);

CREATE TABLE pf_sessions (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, project TEXT, continues TEXT, head TEXT, updated INTEGER NOT NULL, file_size INTEGER NOT NULL, details TEXT NOT NULL);
CREATE INDEX pf_sessions_recent ON pf_sessions(project, updated);
CREATE INDEX pf_sessions_continues ON pf_sessions(continues);

-- The lines of each session's file, in order: a node's entry, with the fields in `links` laid over it.
CREATE TABLE pf_entries (seq INTEGER PRIMARY KEY, session INTEGER NOT NULL, entry_id TEXT NOT NULL, node INTEGER NOT NULL, copied INTEGER NOT NULL, links TEXT, UNIQUE (session, entry_id));
CREATE INDEX pf_entries_node ON pf_entries(node, session);

-- Derived: the labels in force.
CREATE TABLE pf_labels (session INTEGER NOT NULL, node INTEGER NOT NULL, label TEXT NOT NULL, PRIMARY KEY (session, node));
