CREATE TABLE statements (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    bank TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    finished_at INTEGER,
    work TEXT NOT NULL
) STRICT;
CREATE UNIQUE INDEX statements_by_id ON statements (id);

CREATE TABLE statement_parts (
    number INTEGER PRIMARY KEY,
    items TEXT NOT NULL
) STRICT;

CREATE TABLE bank_bookings (
    id TEXT PRIMARY KEY,
    bookings TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE bank_coverage (
    id TEXT PRIMARY KEY,
    spans TEXT NOT NULL
) STRICT;

CREATE TABLE bank_differences (
    id TEXT PRIMARY KEY,
    number INTEGER NOT NULL,
    bank TEXT NOT NULL,
    status TEXT NOT NULL,
    finding TEXT NOT NULL,
    found_at INTEGER NOT NULL,
    closed_at INTEGER,
    reason TEXT
) STRICT;
CREATE INDEX bank_differences_by_status ON bank_differences (status, number);

CREATE TABLE statement_differences (
    statement INTEGER NOT NULL,
    position INTEGER NOT NULL,
    difference TEXT NOT NULL,
    PRIMARY KEY (statement, position)
) STRICT, WITHOUT ROWID;
