-- files.db. It is apart from data.db so that backups and exports stay small, and it can be deleted without harm to any
-- conversation. Paths are bytes, relative to their folder. An entry is a tag, two bytes of permissions and a hash.

PRAGMA application_id = 1399354726; -- "Shuf"
PRAGMA user_version = 1;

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

-- A file's bytes or a link's target as a zstd frame, once for each SHA-256.
CREATE TABLE content (
    hash   BLOB NOT NULL UNIQUE,
    -- The first folder to need it, whose limit it counts against.
    folder INTEGER NOT NULL,
    data   BLOB NOT NULL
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

-- The files at a node. Forks keep their nodes' ids, and so share these rows and the steps.
CREATE TABLE state (
    folder  INTEGER NOT NULL,
    node    BLOB NOT NULL,
    session BLOB NOT NULL,
    tick    INTEGER NOT NULL,
    PRIMARY KEY (folder, node)
) STRICT, WITHOUT ROWID;

-- One tool call.
CREATE TABLE step (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    folder       INTEGER NOT NULL,
    session      BLOB NOT NULL,
    node         BLOB NOT NULL,
    -- Its place among its reply's calls.
    call         INTEGER NOT NULL,
    -- The prompt of its turn.
    turn         BLOB,
    -- The one path that it can write; NULL for a command.
    reach        BLOB,
    -- While it runs, the tick at which it began.
    open_since   INTEGER,
    is_on_disk   INTEGER NOT NULL DEFAULT 1,
    is_uncertain INTEGER NOT NULL DEFAULT 0,
    -- What it adds to its turn's count of lines. A step that takes back another's lines adds less than nothing.
    added        INTEGER NOT NULL DEFAULT 0,
    removed      INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX step_node ON step (node);
CREATE INDEX step_session ON step (session);
CREATE INDEX step_open ON step (folder) WHERE open_since IS NOT NULL;

CREATE TABLE change (
    step   INTEGER NOT NULL,
    path   BLOB NOT NULL,
    before BLOB NOT NULL,
    after  BLOB NOT NULL,
    PRIMARY KEY (step, path)
) STRICT, WITHOUT ROWID;
-- A file's history.
CREATE INDEX change_path ON change (path);

-- A restore: its journal while it is open, and afterwards what undoes it.
CREATE TABLE restore (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    folder      INTEGER NOT NULL,
    session     BLOB NOT NULL,
    is_open     INTEGER NOT NULL,
    moves_leaf  INTEGER NOT NULL,
    former_leaf BLOB
) STRICT;

CREATE TABLE restored (
    restore INTEGER NOT NULL,
    path    BLOB NOT NULL,
    before  BLOB NOT NULL,
    after   BLOB NOT NULL,
    PRIMARY KEY (restore, path)
) STRICT, WITHOUT ROWID;

-- The marks that a restore sets when it closes.
CREATE TABLE mark (
    restore    INTEGER NOT NULL,
    step       INTEGER NOT NULL,
    is_on_disk INTEGER NOT NULL,
    PRIMARY KEY (restore, step)
) STRICT, WITHOUT ROWID;
