-- How to recognise each forgotten text without holding it.
CREATE TABLE pf_secrets (digest TEXT PRIMARY KEY, salt TEXT NOT NULL, size INTEGER NOT NULL, sample_at INTEGER NOT NULL, sample TEXT NOT NULL, checksum INTEGER NOT NULL);

-- Blobs that keep their `hash` though a secret in them was masked, and what they hash to now.
CREATE TABLE pf_masked (hash TEXT PRIMARY KEY, digest TEXT NOT NULL);

-- Sessions that were forgotten, and must not come back.
CREATE TABLE pf_dropped (id TEXT PRIMARY KEY);
