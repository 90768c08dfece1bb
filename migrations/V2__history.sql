-- This adds tables with no foreign keys, and takes away only what is derived. So a store of schema 1 can be read as it
-- is, with empty temporary tables in the place of these, and is migrated by its first write.

PRAGMA user_version = 2;

-- FTS5 does all its work under the write lock, on one thread. The next search builds the two tables that replace it.
DROP TABLE search;
ALTER TABLE derived DROP COLUMN indexed_through;

-- One segment of the search index: the words of the bodies whose ids are from `first` to `last`. Derived.
CREATE TABLE segment (
    last   INTEGER PRIMARY KEY,
    first  INTEGER NOT NULL,
    -- How much text those held, and how many they were. If they are fewer now, gc builds the segment again.
    bytes  INTEGER NOT NULL,
    bodies INTEGER NOT NULL,
    pages  INTEGER NOT NULL
) STRICT;

-- Some of a segment's words in order, each with its bodies. src/store/search/segment.rs has the format. Derived.
CREATE TABLE word_page (
    segment   INTEGER NOT NULL,
    last_word TEXT NOT NULL,
    data      BLOB NOT NULL,
    UNIQUE (segment, last_word)
) STRICT;

-- Every node that gc erased, so that no merge brings it back.
CREATE TABLE tombstone (
    session INTEGER NOT NULL,
    node    BLOB NOT NULL CHECK (length(node) = 8),
    -- Another machine may have gone on below the node, and what it wrote needs a place.
    parent  BLOB CHECK (length(parent) = 8),
    PRIMARY KEY (session, node)
) STRICT, WITHOUT ROWID;

-- The notes that exclude or include other nodes, so that a page of a long path can be dimmed without walking it.
CREATE TABLE mark (
    session INTEGER NOT NULL,
    seq     INTEGER NOT NULL,
    PRIMARY KEY (session, seq)
) STRICT, WITHOUT ROWID;

-- The node that a copy, or a copy of a copy, was made from in the same session. Its calls' changes to files are
-- recorded under that node.
CREATE TABLE derivation (
    session  INTEGER NOT NULL,
    seq      INTEGER NOT NULL,
    original BLOB NOT NULL CHECK (length(original) = 8),
    how      TEXT NOT NULL CHECK (how IN ('pick', 'amend')),
    PRIMARY KEY (session, seq)
) STRICT, WITHOUT ROWID;

-- Whether an erased node lives on in a copy.
CREATE INDEX derivation_original ON derivation (session, original);

-- When a field that can change was last changed, so that two machines agree on which change is the later.
CREATE TABLE stamp (
    session INTEGER NOT NULL,
    -- Empty for a field of the session itself.
    node    BLOB NOT NULL,
    field   TEXT NOT NULL CHECK (field IN ('title', 'name', 'options', 'label', 'trash', 'generation')),
    -- The time, or one more than the session's latest stamp if that is later: clocks can be wrong.
    clock   INTEGER NOT NULL,
    PRIMARY KEY (session, node, field)
) STRICT, WITHOUT ROWID;

-- What a session and a remote had in common at the end of their last sync.
CREATE TABLE remote (
    -- A hash of its address, which can hold a password.
    name    TEXT NOT NULL,
    session INTEGER NOT NULL,
    -- JSON.
    common  TEXT NOT NULL,
    PRIMARY KEY (name, session)
) STRICT, WITHOUT ROWID;

-- A file of another agent as it was when discovery last read it, so that an unchanged one is not read again.
CREATE TABLE source (
    -- Whose discovery it was. Empty if that took every project's sessions.
    project TEXT NOT NULL,
    path    TEXT NOT NULL,
    size    INTEGER NOT NULL,
    mtime   INTEGER NOT NULL,
    PRIMARY KEY (project, path)
) STRICT, WITHOUT ROWID;

-- A copy of a path that was written for another agent, so that what that agent adds to it comes back to its place.
CREATE TABLE handover (
    -- What that agent calls the copy.
    name    TEXT NOT NULL PRIMARY KEY,
    session BLOB NOT NULL CHECK (length(session) = 16),
    node    BLOB NOT NULL CHECK (length(node) = 8),
    -- The copied messages were given the times from the first of these up to the second.
    since   INTEGER NOT NULL,
    until   INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
