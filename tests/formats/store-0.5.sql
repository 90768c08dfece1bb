-- A small store in the shape of Shuvarie 0.5's: a session with two branches, its worker, and a deleted session's message.
PRAGMA journal_mode = WAL;
CREATE TABLE __toasty_migrations (id INTEGER PRIMARY KEY);
CREATE TABLE sessions (id, title, provider, model, session_type, parent_id, leaf_id, created_at, updated_at, scroll_sticky);
CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, parent_id, seq, role, content, reasoning DEFAULT '',
    text_segments DEFAULT '', interrupted DEFAULT 0, summary DEFAULT 0, input_tokens DEFAULT 0, request_json DEFAULT '', model_code);
CREATE TABLE tool_calls (id INTEGER PRIMARY KEY, session_id, message_id, seq, name, args_json, output, ok, killed);
CREATE TABLE message_attachments (message_id, session_id, seq, kind, name, media_type, size, sha256);
CREATE TABLE attachment_blobs (sha256, content);

INSERT INTO sessions VALUES
    (x'aaaaaaaaaaaa4aaa8aaaaaaaaaaaaaaa', 'Cat', 'mock', 'model-a', 'main', NULL, 2, '2026-03-01T10:00:00Z', '2026-03-01T10:05:00Z', 1),
    (x'bbbbbbbbbbbb4bbb8bbbbbbbbbbbbbbb', 'Shop', 'mock', 'model-a', 'worker', x'aaaaaaaaaaaa4aaa8aaaaaaaaaaaaaaa', NULL,
     '2026-03-01T10:01:00Z', '2026-03-01T10:02:00Z', 1);
INSERT INTO messages (id, session_id, parent_id, seq, role, content) VALUES
    (1, x'aaaaaaaaaaaa4aaa8aaaaaaaaaaaaaaa', NULL, 0, 'user', 'Feed the cat'),
    (2, x'aaaaaaaaaaaa4aaa8aaaaaaaaaaaaaaa', 1, 1, 'assistant', 'Looking.Fed.'),
    (3, x'aaaaaaaaaaaa4aaa8aaaaaaaaaaaaaaa', 1, 2, 'assistant', 'Later.'),
    (4, x'bbbbbbbbbbbb4bbb8bbbbbbbbbbbbbbb', NULL, 0, 'user', 'Buy tuna'),
    (5, x'cccccccccccc4ccc8ccccccccccccccc', NULL, 0, 'user', 'Deleted');
UPDATE messages SET input_tokens = 30, text_segments = '[{"after_tool":0,"text":"Looking."},{"after_tool":1,"text":"Fed."}]'
WHERE id = 2;
INSERT INTO tool_calls VALUES (1, x'aaaaaaaaaaaa4aaa8aaaaaaaaaaaaaaa', 2, 0, 'list_dir', '{}', 'tins', 1, 0);
INSERT INTO attachment_blobs VALUES ('ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad', x'616263');
INSERT INTO message_attachments
SELECT 1, x'aaaaaaaaaaaa4aaa8aaaaaaaaaaaaaaa', 0, 'document', 'abc.txt', 'text/plain', 3, sha256 FROM attachment_blobs;
