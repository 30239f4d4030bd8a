-- The snapshots that `push --files` brought, by the id that `pf_snapshots` has. A row comes after all its objects.
CREATE TABLE pf_file_snapshots (id TEXT PRIMARY KEY, commit_hash TEXT NOT NULL);

-- Their git objects. `kind` is commit, tree or blob, and `content` is compressed with zlib.
CREATE TABLE pf_file_objects (hash TEXT PRIMARY KEY, kind TEXT NOT NULL, content BLOB NOT NULL);
