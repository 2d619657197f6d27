CREATE TABLE customers (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    token TEXT,
    anonymous INTEGER NOT NULL,
    merged_into INTEGER,
    holdings TEXT NOT NULL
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

CREATE TABLE timeline (
    number INTEGER PRIMARY KEY,
    customer INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    reason TEXT
) STRICT;
CREATE INDEX timeline_of_customer ON timeline (customer, sequence);

CREATE TABLE products (
    id TEXT PRIMARY KEY,
    terms TEXT
) STRICT, WITHOUT ROWID;

CREATE TABLE purchases (
    id TEXT PRIMARY KEY,
    history TEXT NOT NULL,
    owner INTEGER,
    awaits_product TEXT,
    changes_at INTEGER,
    apple_account INTEGER
) STRICT;
CREATE INDEX purchases_of_owner ON purchases (owner, id);
CREATE INDEX purchases_waiting ON purchases (awaits_product, id) WHERE awaits_product IS NOT NULL;
CREATE INDEX purchases_changing ON purchases (changes_at) WHERE changes_at IS NOT NULL;
CREATE INDEX purchases_unwalked ON purchases (id) WHERE apple_account IS NULL;

CREATE TABLE later_transactions (
    id TEXT PRIMARY KEY,
    purchase TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE receipts (
    id TEXT PRIMARY KEY,
    customer INTEGER NOT NULL,
    state TEXT NOT NULL,
    proof TEXT,
    pending_digest TEXT,
    created_at INTEGER NOT NULL
) STRICT;
CREATE INDEX receipts_of_customer ON receipts (customer);
CREATE INDEX receipts_pending ON receipts (pending_digest) WHERE pending_digest IS NOT NULL;

CREATE TABLE apple_notifications (
    uuid TEXT PRIMARY KEY,
    bundle_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    purchase TEXT,
    payload TEXT,
    received_at INTEGER NOT NULL
) STRICT;
CREATE INDEX apple_notifications_of_purchase ON apple_notifications (purchase);

CREATE TABLE apple_chains (
    fingerprint TEXT PRIMARY KEY,
    leaf_key TEXT NOT NULL,
    not_before_ms INTEGER NOT NULL,
    not_after_ms INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE apple_accounts (
    number INTEGER PRIMARY KEY,
    place TEXT NOT NULL,
    transaction_id TEXT NOT NULL,
    revision TEXT,
    subscription_id TEXT,
    may_renew_until INTEGER NOT NULL
) STRICT;

CREATE TABLE apple_feeds (
    place TEXT PRIMARY KEY,
    read_until INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    number INTEGER NOT NULL,
    kind TEXT NOT NULL,
    running_kind TEXT,
    started_at INTEGER NOT NULL,
    finished_at INTEGER,
    error TEXT,
    work TEXT NOT NULL
) STRICT;
CREATE INDEX runs_in_order ON runs (kind, number);
CREATE INDEX runs_running ON runs (running_kind) WHERE running_kind IS NOT NULL;

CREATE TABLE differences (
    run INTEGER NOT NULL,
    position INTEGER NOT NULL,
    finding TEXT NOT NULL,
    PRIMARY KEY (run, position)
) STRICT, WITHOUT ROWID;

CREATE TABLE import_rows (
    number INTEGER PRIMARY KEY,
    run INTEGER NOT NULL,
    transaction_id TEXT,
    contents TEXT NOT NULL
) STRICT;
CREATE INDEX import_rows_by_transaction ON import_rows (transaction_id);

CREATE TABLE opening_balances (
    id TEXT PRIMARY KEY,
    amount INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
