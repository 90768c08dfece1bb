-- New tables only, and no foreign keys. So a store of schema 1 can be read as it is, with empty temporary tables in the
-- place of these, and is migrated by its first write.

PRAGMA user_version = 2;

-- Every node that gc erased from a session that lives on, so that no merge brings it back.
CREATE TABLE tombstone (
    session INTEGER NOT NULL,
    node    BLOB NOT NULL CHECK (length(node) = 8),
    PRIMARY KEY (session, node)
) STRICT, WITHOUT ROWID;

-- The node that a copy was made from. The copy has an id of its own, and no row in the ledger.
CREATE TABLE derivation (
    session      INTEGER NOT NULL,
    seq          INTEGER NOT NULL,
    from_session BLOB NOT NULL CHECK (length(from_session) = 16),
    from_node    BLOB NOT NULL CHECK (length(from_node) = 8),
    how          TEXT NOT NULL CHECK (how IN ('pick', 'amend')),
    PRIMARY KEY (session, seq)
) STRICT, WITHOUT ROWID;

-- When a field that can change was last changed, so that two machines agree on which change is the later.
CREATE TABLE stamp (
    session INTEGER NOT NULL,
    -- Empty for a field of the session itself.
    node    BLOB NOT NULL,
    field   TEXT NOT NULL CHECK (field IN ('title', 'name', 'options', 'label', 'trash')),
    -- The time, or one more than the latest stamp seen if that is later: clocks can be wrong.
    clock   INTEGER NOT NULL,
    -- Breaks ties. A machine's id is kept outside the store, since stores get copied.
    machine BLOB NOT NULL,
    PRIMARY KEY (session, node, field)
) STRICT, WITHOUT ROWID;

-- How much of a session a remote has.
CREATE TABLE remote (
    name      TEXT NOT NULL,
    session   INTEGER NOT NULL,
    sent_seq  INTEGER NOT NULL,
    commit_id TEXT NOT NULL,
    PRIMARY KEY (name, session)
) STRICT, WITHOUT ROWID;

-- The file that a session was imported from, as it then was.
CREATE TABLE source (
    session   INTEGER NOT NULL,
    path      TEXT NOT NULL,
    agent     TEXT NOT NULL,
    -- What that agent calls the session.
    native_id TEXT,
    -- Where the session ran.
    folder    TEXT,
    size      INTEGER NOT NULL,
    mtime     INTEGER NOT NULL,
    hash      BLOB,
    PRIMARY KEY (session, path)
) STRICT, WITHOUT ROWID;

-- Skipping a file that has not changed.
CREATE INDEX source_path ON source (path);
-- Keeping a list or a search to one agent.
CREATE INDEX source_agent ON source (agent);
-- Finding a session by the id that its own agent gave it.
CREATE INDEX source_native_id ON source (native_id) WHERE native_id IS NOT NULL;
