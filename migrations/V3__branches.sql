-- Several replies of a session can be open at once, each on a branch of its own. And the steps of the record of files
-- move here from files.db, so that they commit, and are copied and erased, with the tree.

PRAGMA user_version = 3;

-- The reply that a chunk belongs to. Until now that was always the leaf.
ALTER TABLE chunk ADD COLUMN seq INTEGER NOT NULL DEFAULT 0;
UPDATE chunk SET seq = coalesce((SELECT leaf FROM session WHERE key = chunk.session), 0);

-- One reply's log in order, and a session's open replies without reading its nodes.
DROP INDEX chunk_session;
CREATE INDEX chunk_reply ON chunk (session, seq);

-- Earlier releases listed their migrations here. `user_version` says the same.
DROP TABLE IF EXISTS refinery_schema_history;

-- The search index gains the lines that logged edits added. The next search builds it again.
DELETE FROM word_page;
DELETE FROM segment;

-- The record of files. Paths are bytes, relative to their folder. An entry is a tag, two bytes of permissions and a hash.

-- A file's bytes or a link's target, once for each SHA-256. src/files/content.rs has the format.
CREATE TABLE file_content (
    hash       BLOB NOT NULL UNIQUE,
    -- The content that this is a difference from.
    base       BLOB,
    generation INTEGER NOT NULL,
    data       BLOB NOT NULL
) STRICT;

-- One tool call. It belongs to its node and to no folder, so every session that has the node has the step.
CREATE TABLE file_step (
    -- Never used twice, so that a sync can send what came after the last step that it sent.
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    -- The session that it ran in.
    session      BLOB NOT NULL,
    node         BLOB NOT NULL,
    -- Its place among its reply's calls.
    call         INTEGER NOT NULL,
    -- In microseconds.
    began        INTEGER NOT NULL,
    -- The prompt of its turn.
    turn         BLOB,
    -- A large step is written in batches, and nothing reads it before the last.
    is_whole     INTEGER NOT NULL,
    -- Whether it may hold changes that were not its own.
    is_uncertain INTEGER NOT NULL,
    -- What it adds to its turn's count of lines. A step that takes back another's lines adds less than nothing.
    added        INTEGER NOT NULL,
    removed      INTEGER NOT NULL,
    -- JSON: how it moved the HEAD of any repository.
    head_moves   TEXT,
    -- JSON: the unrecorded files that its call named, of which what it made may be the last copy.
    sources      TEXT,
    UNIQUE (node, call, began)
) STRICT;

CREATE TABLE file_change (
    step   INTEGER NOT NULL,
    -- Its order in the step.
    place  INTEGER NOT NULL,
    path   BLOB NOT NULL,
    before BLOB NOT NULL,
    after  BLOB NOT NULL,
    -- Where the new content came from. src/files/steps.rs has the words.
    origin TEXT NOT NULL,
    PRIMARY KEY (step, place)
) STRICT, WITHOUT ROWID;

-- A file's history.
CREATE INDEX file_change_path ON file_change (path);

CREATE TABLE work_folder (
    id   INTEGER PRIMARY KEY,
    -- Relative to the project if the store is the project's own, so that the two can move together.
    path BLOB NOT NULL UNIQUE
) STRICT;

-- Whether a change was last made or taken back in a folder. Where there is no row, the folder's files decide.
CREATE TABLE file_applied (
    step       INTEGER NOT NULL,
    place      INTEGER NOT NULL,
    folder     INTEGER NOT NULL,
    is_on_disk INTEGER NOT NULL,
    PRIMARY KEY (step, place, folder)
) STRICT, WITHOUT ROWID;

-- A restore: its journal while it is open, and afterwards what takes it back.
CREATE TABLE file_restore (
    id          INTEGER PRIMARY KEY,
    session     BLOB NOT NULL,
    folder      INTEGER NOT NULL,
    -- In microseconds.
    began       INTEGER NOT NULL,
    kind        TEXT NOT NULL CHECK (kind IN ('restore', 'undo', 'redo')),
    -- The one that an undo or a redo takes back.
    reverses    INTEGER,
    is_open     INTEGER NOT NULL,
    is_reversed INTEGER NOT NULL,
    UNIQUE (session, folder, began)
) STRICT;

CREATE INDEX file_restore_open ON file_restore (folder) WHERE is_open;

CREATE TABLE file_restored (
    restore   INTEGER NOT NULL,
    path      BLOB NOT NULL,
    before    BLOB NOT NULL,
    after     BLOB NOT NULL,
    -- What became of outside edits. src/files/plan.rs has the words.
    treatment TEXT NOT NULL,
    PRIMARY KEY (restore, path)
) STRICT, WITHOUT ROWID;

-- What a restore writes to file_applied when it closes.
CREATE TABLE file_mark (
    restore    INTEGER NOT NULL,
    step       INTEGER NOT NULL,
    place      INTEGER NOT NULL,
    is_on_disk INTEGER NOT NULL,
    PRIMARY KEY (restore, step, place)
) STRICT, WITHOUT ROWID;
