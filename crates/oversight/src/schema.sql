CREATE TABLE tally (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    sequence INTEGER NOT NULL,
    ticked_at INTEGER NOT NULL,
    totals TEXT NOT NULL
) STRICT;

CREATE TABLE activity (
    slot INTEGER PRIMARY KEY,
    bucket TEXT NOT NULL
) STRICT;
