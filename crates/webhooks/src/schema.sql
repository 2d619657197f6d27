CREATE TABLE webhooks (
    name TEXT PRIMARY KEY,
    number INTEGER NOT NULL,
    destination TEXT NOT NULL,
    types TEXT NOT NULL,
    max_attempts INTEGER NOT NULL,
    position INTEGER NOT NULL,
    pass INTEGER NOT NULL,
    queued INTEGER NOT NULL,
    delivered INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    last_delivered_at INTEGER,
    last_failed_at INTEGER
) STRICT;

CREATE TABLE webhook_queues (
    id TEXT PRIMARY KEY,
    delivery TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE webhook_waiting (
    delivery TEXT PRIMARY KEY,
    behind INTEGER NOT NULL,
    task TEXT NOT NULL
) STRICT;

CREATE TABLE webhook_attempts (
    slot INTEGER PRIMARY KEY,
    number INTEGER NOT NULL,
    attempt TEXT NOT NULL
) STRICT;
