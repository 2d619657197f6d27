CREATE TABLE locks (
    name TEXT PRIMARY KEY,
    holders TEXT NOT NULL,
    waiters TEXT NOT NULL,
    due_at INTEGER
) STRICT;
CREATE INDEX locks_due ON locks (due_at) WHERE due_at IS NOT NULL;
