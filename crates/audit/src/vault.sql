CREATE TABLE blocks (
    last INTEGER PRIMARY KEY,
    hash TEXT NOT NULL,
    events INTEGER NOT NULL,
    records TEXT NOT NULL
) STRICT;

CREATE TABLE balances (
    account INTEGER PRIMARY KEY,
    balance INTEGER NOT NULL,
    held INTEGER NOT NULL,
    incoming INTEGER NOT NULL
) STRICT;

CREATE TABLE snapshots (
    sequence INTEGER PRIMARY KEY,
    hash TEXT NOT NULL,
    events INTEGER NOT NULL,
    accounts INTEGER NOT NULL,
    digest TEXT NOT NULL
) STRICT;

CREATE TABLE snapshot_parts (
    sequence INTEGER NOT NULL,
    part INTEGER NOT NULL,
    balances TEXT NOT NULL,
    PRIMARY KEY (sequence, part)
) STRICT;
