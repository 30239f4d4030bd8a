-- Derived: which nodes have each term. It keeps no text, positions or lengths, which makes it small and quick to write.
CREATE VIRTUAL TABLE pf_terms USING fts5(terms, content='', detail=none, columnsize=0, tokenize='ascii');
