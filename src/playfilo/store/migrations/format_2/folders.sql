-- The main work trees and plain folders, on any machine, in which each project has been seen. `project` is as in
-- `pf_sessions`. A project of format 1 has no row until its folder is next looked at.
CREATE TABLE pf_folders (id TEXT PRIMARY KEY, project TEXT NOT NULL, path TEXT NOT NULL, inode TEXT NOT NULL, repository TEXT NOT NULL, device TEXT NOT NULL, made TEXT NOT NULL, root TEXT, origin TEXT, author TEXT NOT NULL, version TEXT NOT NULL, has_moved INTEGER NOT NULL, seen INTEGER NOT NULL);
CREATE INDEX pf_folders_project ON pf_folders(project);
