CREATE TABLE idempotency_keys (
    name TEXT PRIMARY KEY,
    fingerprint INTEGER NOT NULL,
    status INTEGER NOT NULL,
    body TEXT NOT NULL,
    created_at INTEGER NOT NULL
) STRICT;

CREATE TABLE journal (
    sequence INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    kind TEXT NOT NULL,
    data TEXT NOT NULL
) STRICT;

CREATE TABLE tasks (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    payload TEXT NOT NULL,
    due_at INTEGER,
    attempts INTEGER NOT NULL,
    fence INTEGER,
    last_error TEXT,
    created_at INTEGER NOT NULL,
    again_at INTEGER
) STRICT;
CREATE INDEX tasks_due ON tasks (kind, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX tasks_leased ON tasks (kind, due_at) WHERE fence IS NOT NULL;
CREATE INDEX tasks_dead ON tasks (id) WHERE due_at IS NULL;
