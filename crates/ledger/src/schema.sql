CREATE TABLE accounts (
    id TEXT PRIMARY KEY,
    number INTEGER NOT NULL,
    asset TEXT NOT NULL,
    customer_id TEXT,
    allow_negative INTEGER NOT NULL,
    frozen INTEGER NOT NULL,
    balance INTEGER NOT NULL,
    held INTEGER NOT NULL CHECK (held >= 0),
    incoming INTEGER NOT NULL CHECK (incoming >= 0),
    version INTEGER NOT NULL,
    last_entry_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX accounts_of_customer ON accounts (customer_id) WHERE customer_id IS NOT NULL;

CREATE TABLE account_names (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    asset TEXT NOT NULL
) STRICT;

CREATE TABLE customer_aliases (
    id TEXT PRIMARY KEY,
    target TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE transfers (
    number INTEGER PRIMARY KEY,
    created_at INTEGER NOT NULL,
    status INTEGER NOT NULL,
    legs TEXT NOT NULL,
    due_at INTEGER,
    reference TEXT,
    details TEXT
) STRICT;
CREATE INDEX transfers_due ON transfers (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX transfers_by_reference ON transfers (reference, number) WHERE reference IS NOT NULL;

CREATE TABLE entries (
    account INTEGER NOT NULL,
    at INTEGER NOT NULL,
    position INTEGER NOT NULL,
    transfer INTEGER NOT NULL,
    counterparty INTEGER NOT NULL,
    amount INTEGER NOT NULL,
    balance INTEGER NOT NULL,
    PRIMARY KEY (account, at, position)
) STRICT, WITHOUT ROWID;
