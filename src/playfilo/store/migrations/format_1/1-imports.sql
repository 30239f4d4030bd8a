-- Derived: how each imported file looked, so that an unchanged one is not read again. `file` is a hash of its path.
CREATE TABLE pf_imports (file TEXT PRIMARY KEY, stamp TEXT NOT NULL, session TEXT NOT NULL);
