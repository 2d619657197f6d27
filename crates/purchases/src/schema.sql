CREATE TABLE customers (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    token TEXT,
    purchases TEXT NOT NULL
) STRICT;

CREATE TABLE customer_ids (
    id TEXT PRIMARY KEY,
    customer INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE account_tokens (
    token TEXT PRIMARY KEY,
    customer INTEGER,
    unclaimed TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE products (
    id TEXT PRIMARY KEY,
    terms TEXT
) STRICT, WITHOUT ROWID;

CREATE TABLE purchases (
    id TEXT PRIMARY KEY,
    history TEXT NOT NULL,
    awaits_product TEXT
) STRICT;
CREATE INDEX purchases_waiting ON purchases (awaits_product, id) WHERE awaits_product IS NOT NULL;

CREATE TABLE receipts (
    id TEXT PRIMARY KEY,
    customer INTEGER NOT NULL,
    state TEXT NOT NULL,
    proof TEXT,
    pending_digest TEXT,
    created_at INTEGER NOT NULL
) STRICT;
CREATE INDEX receipts_pending ON receipts (pending_digest) WHERE pending_digest IS NOT NULL;

CREATE TABLE apple_notifications (
    uuid TEXT PRIMARY KEY,
    bundle_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    payload TEXT NOT NULL,
    received_at INTEGER NOT NULL
) STRICT;

CREATE TABLE apple_chains (
    fingerprint TEXT PRIMARY KEY,
    leaf_key TEXT NOT NULL,
    not_before_ms INTEGER NOT NULL,
    not_after_ms INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
