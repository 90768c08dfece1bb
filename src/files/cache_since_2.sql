-- The tables of files.db that its version 1 lacked.

-- As in the store.
CREATE TABLE file_content (
    hash       BLOB NOT NULL UNIQUE,
    base       BLOB,
    generation INTEGER NOT NULL,
    data       BLOB NOT NULL
) STRICT;

-- A call that is running. When it ends, it becomes a step in the store.
CREATE TABLE open_step (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    folder       INTEGER NOT NULL,
    session      BLOB NOT NULL,
    node         BLOB NOT NULL,
    call         INTEGER NOT NULL,
    began        INTEGER NOT NULL,
    turn         BLOB,
    -- The one path that it can write; NULL for a command.
    reach        BLOB,
    -- The tick at which it began.
    since        INTEGER NOT NULL,
    is_uncertain INTEGER NOT NULL,
    -- JSON: what else was noted before a command.
    noted        TEXT
) STRICT;
