-- Once its steps are in the store, and the tables of cache_since_2.sql are there.

PRAGMA user_version = 2;

INSERT INTO file_content SELECT hash, NULL, 0, data FROM content;
INSERT INTO open_step
SELECT id, folder, session, node, call, id, turn, reach, open_since, is_uncertain, NULL FROM step WHERE open_since IS NOT NULL;

-- The next scan has to note each folder's permissions.
DELETE FROM listing;

DROP TABLE content;
DROP TABLE step;
DROP TABLE change;
DROP TABLE restore;
DROP TABLE restored;
DROP TABLE mark;
