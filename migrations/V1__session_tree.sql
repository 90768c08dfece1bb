-- Times are Unix milliseconds. Order never comes from them: it is `seq` within a session and `depth` along a path.

PRAGMA application_id = 1399354738; -- "Shur"
PRAGMA user_version = 1;

CREATE TABLE session (
    key            INTEGER PRIMARY KEY,
    id             BLOB NOT NULL UNIQUE CHECK (length(id) = 16),
    -- An erased session keeps this row, emptied, because the ledger refers to it.
    state          TEXT NOT NULL CHECK (state IN ('importing', 'live', 'trashed', 'erased')),
    -- Empty in a project's own store, so that moving the project moves its sessions.
    workspace      TEXT NOT NULL,
    updated_at     INTEGER NOT NULL,
    created_at     INTEGER NOT NULL,
    -- The end of the active path; NULL is the empty path.
    leaf           INTEGER,
    -- Nodes from this seq on belong to an unfinished import. Nobody sees them, and the next holder sweeps them.
    next_seq       INTEGER NOT NULL DEFAULT 0,
    -- How many rows of `path` are valid.
    path_length    INTEGER NOT NULL DEFAULT 0,
    -- Totals over the nodes outside the trash, so that the list reads one row a session.
    nodes          INTEGER NOT NULL DEFAULT 0,
    bytes          INTEGER NOT NULL DEFAULT 0,
    model          TEXT,
    title          TEXT NOT NULL DEFAULT '',
    title_source   TEXT NOT NULL DEFAULT 'prompt' CHECK (title_source IN ('prompt', 'model', 'user')),
    name           TEXT,
    -- The name after Unicode case folding; SQLite's NOCASE knows only ASCII.
    name_key       TEXT,
    origin_reason  TEXT CHECK (origin_reason IN ('fork', 'worker')),
    origin_session BLOB,
    origin_node    BLOB,
    options        TEXT,
    meta           TEXT,
    FOREIGN KEY (key, leaf) REFERENCES node (session, seq)
) STRICT;

-- The session list and `--continue`, which stop at the first rows that are in the workspace.
CREATE INDEX session_recent ON session (state, updated_at);
-- Resuming by name. A trashed session gives its name up.
CREATE UNIQUE INDEX session_name ON session (name_key) WHERE name_key IS NOT NULL AND state = 'live';
-- A session's workers, which go where it goes.
CREATE INDEX session_workers ON session (origin_session, state) WHERE origin_reason = 'worker';

-- The skeleton. Clustered by session, so that drawing a tree is one range scan that touches no body.
CREATE TABLE node (
    session    INTEGER NOT NULL REFERENCES session,
    seq        INTEGER NOT NULL,
    id         BLOB NOT NULL CHECK (length(id) = 8),
    -- A parent is always older than its child, which rules out cycles.
    parent     INTEGER CHECK (parent < seq),
    depth      INTEGER NOT NULL,
    kind       TEXT NOT NULL CHECK (kind = 'prompt' OR kind = 'reply' OR kind = 'summary' OR kind = 'note'),
    cut        INTEGER NOT NULL,
    -- The deletion that took this node, if one did.
    trash      INTEGER,
    -- NULL while a reply is open: its content is then in `chunk`.
    body       INTEGER CHECK (body IS NOT NULL OR kind = 'reply'),
    bytes      INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    -- The start of the text, then a line for each tool call.
    preview    TEXT NOT NULL,
    label      TEXT,
    meta       TEXT,
    PRIMARY KEY (session, seq),
    FOREIGN KEY (session, parent) REFERENCES node (session, seq)
) STRICT, WITHOUT ROWID;

-- Children: sibling counts, subtree walks and the foreign key above.
CREATE INDEX node_children ON node (session, parent);
-- The last summary of a path, found without walking it.
CREATE INDEX node_summaries ON node (session, depth) WHERE kind = 'summary';
-- Finding a node by its label.
CREATE INDEX node_labels ON node (session, label) WHERE label IS NOT NULL;

-- Finding a node by its id or a prefix of it. A table and not an index, so that import and gc can go through it in
-- its own order. Every node that can be seen or restored has a row; one that matches no node is ignored. Derived.
CREATE TABLE node_id (
    session INTEGER NOT NULL,
    id      BLOB NOT NULL,
    seq     INTEGER NOT NULL,
    PRIMARY KEY (session, id)
) STRICT, WITHOUT ROWID;

-- A sealed node's content: JSON, or a zstd frame of it with the dictionary src/store/body.dict.
-- Ids only grow, so one number says how far search has got.
CREATE TABLE body (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    session INTEGER NOT NULL,
    seq     INTEGER NOT NULL,
    data    BLOB NOT NULL
) STRICT;

-- One chain from a root, by depth, for paging downwards. The active path is its start, as far as the leaf, so undo
-- and redo write nothing here. Derived.
CREATE TABLE path (
    session INTEGER NOT NULL,
    depth   INTEGER NOT NULL,
    seq     INTEGER NOT NULL,
    PRIMARY KEY (session, depth)
) STRICT, WITHOUT ROWID;

-- The log of a session's open reply, folded into a body when the reply is sealed.
CREATE TABLE chunk (
    id      INTEGER PRIMARY KEY,
    session INTEGER NOT NULL,
    kind    TEXT NOT NULL,
    data    TEXT NOT NULL
) STRICT;

-- Reading one session's log in order.
CREATE INDEX chunk_session ON chunk (session);

-- Attachments and large tool output as zstd frames, once for each SHA-256 of the content.
CREATE TABLE blob (
    hash BLOB PRIMARY KEY CHECK (length(hash) = 32),
    data BLOB NOT NULL
) STRICT;

-- Which nodes hold which blobs, so that gc need not open bodies.
CREATE TABLE blob_use (
    session INTEGER NOT NULL,
    seq     INTEGER NOT NULL,
    hash    BLOB NOT NULL,
    PRIMARY KEY (session, seq, hash)
) STRICT, WITHOUT ROWID;

-- Where the leaf was before each move; the highest step is the next redo.
CREATE TABLE redo (
    session INTEGER NOT NULL REFERENCES session,
    step    INTEGER NOT NULL,
    leaf    INTEGER,
    PRIMARY KEY (session, step)
) STRICT, WITHOUT ROWID;

-- Deletions that can be restored, newest last.
CREATE TABLE trash (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    session     INTEGER NOT NULL REFERENCES session,
    -- The top of the deleted subtree; NULL is the whole session.
    root        INTEGER,
    -- The leaf, if it was inside the subtree.
    former_leaf INTEGER
) STRICT;

-- One session's deletions.
CREATE INDEX trash_session ON trash (session);

-- The unsent draft and the scroll position. Apart from `session`, as they change with every key.
CREATE TABLE place (
    session    INTEGER PRIMARY KEY REFERENCES session,
    draft      TEXT NOT NULL,
    anchor     BLOB,
    anchor_row INTEGER NOT NULL
) STRICT;

-- A holder is alive for as long as the kernel says that the file `locks/<token>` is locked.
CREATE TABLE lock (
    session INTEGER PRIMARY KEY REFERENCES session,
    token   BLOB NOT NULL,
    pid     INTEGER NOT NULL,
    host    TEXT NOT NULL,
    since   INTEGER NOT NULL
) STRICT;

-- One row a model request. Rows are never removed.
CREATE TABLE ledger (
    id          BLOB NOT NULL UNIQUE CHECK (length(id) = 8),
    session     INTEGER NOT NULL REFERENCES session,
    at          INTEGER NOT NULL,
    purpose     TEXT NOT NULL,
    provider    TEXT,
    model       TEXT,
    scene       TEXT,
    input       INTEGER NOT NULL,
    cached      INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    output      INTEGER NOT NULL,
    reasoning   INTEGER NOT NULL,
    -- Dollars; NULL is unknown, which is not zero.
    cost        REAL
) STRICT;

-- One session's spending, in the order it happened.
CREATE INDEX ledger_session ON ledger (session);

-- The words of each body, by body id. The engine splits and folds them, since FTS5's tokenizers miss unspaced scripts.
-- Positions are left out, which keeps the index small; candidates are checked and ranked on their text. A word that a
-- node has only in its tool calls starts with `_`. Derived.
CREATE VIRTUAL TABLE search USING fts5 (
    words, content = '', contentless_delete = 1, detail = none, tokenize = "ascii tokenchars '_'"
);

-- One segment a batch, merged seldom: the defaults sort and rewrite each word several times over.
INSERT INTO search (search, rank) VALUES ('hashsize', 16777216), ('automerge', 16), ('crisismerge', 32);
-- gc rewrites the index once, when it has erased all. Merging as rows go would rewrite it again and again.
INSERT INTO search (search, rank) VALUES ('deletemerge', 0);

-- Unit vectors of little-endian f32, by body id. Derived.
CREATE TABLE embedding (
    body   INTEGER PRIMARY KEY,
    vector BLOB NOT NULL
) STRICT;

-- How far the derived tables have got. One row.
CREATE TABLE derived (
    indexed_through INTEGER NOT NULL,
    embedding_model TEXT
) STRICT;

INSERT INTO derived VALUES (0, NULL);

-- Left to guess, the planner takes a session to have ten nodes, and checks the foreign key of each erased node by
-- reading its whole session.
ANALYZE sqlite_schema;
INSERT INTO sqlite_stat1 VALUES ('node', 'node', '1000000 10000 1'), ('node', 'node_children', '1000000 10000 1');
ANALYZE sqlite_schema;
DROP TABLE IF EXISTS sqlite_stat4;
