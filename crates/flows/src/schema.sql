CREATE TABLE participants (
    name TEXT PRIMARY KEY,
    destination TEXT NOT NULL,
    statement_path TEXT,
    statement_options TEXT NOT NULL,
    booking_delay_ms INTEGER NOT NULL
) STRICT;

CREATE TABLE flows (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    state TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    ended_at INTEGER,
    deadline INTEGER,
    trace TEXT,
    course TEXT NOT NULL
) STRICT;
CREATE UNIQUE INDEX flows_by_id ON flows (id);
CREATE INDEX flows_by_age ON flows (created_at);
CREATE INDEX flows_by_state ON flows (state, number) WHERE state <> 'committed';
CREATE INDEX flows_due ON flows (deadline) WHERE deadline IS NOT NULL;

CREATE TABLE flow_parties (
    participant TEXT NOT NULL,
    flow INTEGER NOT NULL,
    PRIMARY KEY (participant, flow)
) STRICT, WITHOUT ROWID;

CREATE TABLE bank_moves (
    bank TEXT NOT NULL,
    at INTEGER NOT NULL,
    voucher TEXT NOT NULL,
    PRIMARY KEY (bank, at, voucher)
) STRICT, WITHOUT ROWID;
