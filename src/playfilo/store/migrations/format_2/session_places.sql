-- Where each session was last used, the store that wrote its file then, who began it, and at which commit.
-- A session of format 1 has no row yet.
CREATE TABLE pf_session_places (session TEXT PRIMARY KEY, work_tree TEXT, branch TEXT, file_writer TEXT, author TEXT, base_commit TEXT);
