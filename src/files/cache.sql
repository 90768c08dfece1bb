-- files.db: what scans have seen of each work folder. Losing it costs a scan and the checkouts of earlier nodes, and no
-- step. Paths and entries are as in the store's own tables.

PRAGMA application_id = 1399354726; -- "Shuf"
PRAGMA user_version = 2;

-- A work folder.
CREATE TABLE folder (
    id       INTEGER PRIMARY KEY,
    -- Relative to the project if the store is the project's own, so that the two can move together.
    path     BLOB NOT NULL UNIQUE,
    -- Counts the looks at it. A state of its files is a tick.
    tick     INTEGER NOT NULL DEFAULT 0,
    -- Whether a scan has seen all of it, so that a tick stands for every file.
    is_whole INTEGER NOT NULL DEFAULT 0,
    -- The limit that has stopped its scans.
    stopped  TEXT,
    bytes    INTEGER NOT NULL DEFAULT 0
) STRICT;

-- What a path was found to be. It holds from this tick until the path's next row, so a scan writes only what changed.
CREATE TABLE version (
    folder     INTEGER NOT NULL,
    path       BLOB NOT NULL,
    tick       INTEGER NOT NULL,
    entry      BLOB NOT NULL,
    -- A hash of its size, times and inode.
    stat       INTEGER NOT NULL,
    -- Whether those times were old enough that any later change must alter them.
    is_settled INTEGER NOT NULL,
    -- Whether an edit tool or a restore wrote it, so that no command that was running is blamed.
    is_claimed INTEGER NOT NULL,
    PRIMARY KEY (folder, path, tick)
) STRICT, WITHOUT ROWID;
-- What has changed since a tick.
CREATE INDEX version_tick ON version (folder, tick);

-- What a folder held when `version` last agreed with it, so that a scan can pass it by. It can be emptied at any time.
CREATE TABLE listing (
    folder    INTEGER NOT NULL,
    -- Empty for the work folder itself.
    path      BLOB NOT NULL,
    -- Names, each ended by a zero byte: of all but its folders, and of the folders that a scan enters.
    files     BLOB NOT NULL,
    folders   BLOB NOT NULL,
    -- How many of the files are not ignored.
    counted   INTEGER NOT NULL,
    has_rules INTEGER NOT NULL,
    -- A hash of its ignore rules, its own stat and those of its files.
    digest    INTEGER NOT NULL,
    UNIQUE (folder, path)
) STRICT;

-- The files at a node. Forks keep their nodes' ids, and so share these rows.
CREATE TABLE state (
    folder  INTEGER NOT NULL,
    node    BLOB NOT NULL,
    session BLOB NOT NULL,
    tick    INTEGER NOT NULL,
    PRIMARY KEY (folder, node)
) STRICT, WITHOUT ROWID;

