CREATE TABLE flow_texts (
    number INTEGER PRIMARY KEY,
    json TEXT NOT NULL
) STRICT;
