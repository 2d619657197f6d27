CREATE TABLE audit_runs (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    finished_at INTEGER,
    work TEXT NOT NULL
) STRICT;
CREATE UNIQUE INDEX audit_runs_by_id ON audit_runs (id);
