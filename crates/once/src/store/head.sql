CREATE TABLE head (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    version INTEGER NOT NULL,
    deployment INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    commits INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    last_number INTEGER NOT NULL,
    log_pages INTEGER NOT NULL
) STRICT;
