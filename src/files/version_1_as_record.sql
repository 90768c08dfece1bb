-- Version 1 of files.db held the steps too. This fills temporary tables of the store's shape from it, so that it can be
-- read as it is, and copied as any record is.

DROP TABLE temp.file_content;
CREATE TEMP VIEW file_content AS SELECT hash, NULL AS base, 0 AS generation, data FROM main.content;

INSERT INTO work_folder SELECT id, path FROM folder;

-- It kept no times, so ids stand for them.
INSERT INTO file_step
SELECT id, session, node, call, id, turn, 1, is_uncertain, added, removed, NULL, NULL FROM step WHERE open_since IS NULL;

INSERT INTO file_change
SELECT step, row_number() OVER (PARTITION BY step ORDER BY path) - 1, path, before, after, iif(reach IS NULL, 'command', 'edit')
FROM change CROSS JOIN step ON step.id = change.step;

INSERT INTO file_applied SELECT step, place, folder, is_on_disk FROM file_change CROSS JOIN step ON step.id = file_change.step;

INSERT INTO file_restore SELECT id, session, folder, id, 'restore', NULL, is_open, 0 FROM restore;

-- It did not note what was forced. Content that no step has was the user's.
INSERT INTO file_restored
SELECT restore, path, before, after,
       iif(EXISTS (SELECT 1 FROM change WHERE path = restored.path AND restored.before IN (before, after)), 'exact', 'forced')
FROM restored;

INSERT INTO file_mark SELECT restore, step, place, is_on_disk FROM mark CROSS JOIN file_change USING (step);
