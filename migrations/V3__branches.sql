-- Several replies of a session can be open at once, each on a branch of its own.

PRAGMA user_version = 3;

-- The reply that a chunk belongs to. Until now that was always the leaf.
ALTER TABLE chunk ADD COLUMN seq INTEGER NOT NULL DEFAULT 0;
UPDATE chunk SET seq = coalesce((SELECT leaf FROM session WHERE key = chunk.session), 0);

-- One reply's log in order, and a session's open replies without reading its nodes.
DROP INDEX chunk_session;
CREATE INDEX chunk_reply ON chunk (session, seq);

-- Earlier releases listed their migrations here. `user_version` says the same.
DROP TABLE IF EXISTS refinery_schema_history;
