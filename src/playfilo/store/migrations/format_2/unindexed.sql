-- The nodes, by `pf_nodes.seq`, whose words are not in `pf_terms` yet. A search reads these few itself.
CREATE TABLE pf_unindexed (node INTEGER PRIMARY KEY);
