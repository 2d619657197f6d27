CREATE TABLE archive_cursors (
    target TEXT PRIMARY KEY,
    sequence INTEGER NOT NULL,
    last_error TEXT
) STRICT;
