-- Derived: which nodes have each term. The key has SQLite's name for it, so that queries are written once.
CREATE TABLE pf_terms (rowid BIGINT PRIMARY KEY, terms TSVECTOR NOT NULL);
CREATE INDEX pf_terms_index ON pf_terms USING GIN (terms);
