-- A group belongs to an animal, and no longer to each of its images and scores.
CREATE TABLE animals (
    name TEXT PRIMARY KEY,
    other TEXT NOT NULL,            -- JSON: its group, and the further columns of sheets with a row per animal
    said TEXT NOT NULL,             -- JSON: by such a sheet, what it said last
    stated_groups TEXT NOT NULL,    -- JSON: the groups that its images and scores have given
    enrolled INTEGER NOT NULL       -- it is in the study even without an image or a score
);

INSERT OR IGNORE INTO animals
SELECT
    animal,
    json_object('group', name),
    json_object('an earlier release', json_object('group', name)),
    json_array(name),
    0
FROM (
    SELECT animal, json_extract(other, '$.group') AS name FROM samples
    UNION ALL SELECT animal, json_extract(other, '$.group') FROM scores
)
WHERE name != '';

UPDATE samples SET other = json_remove(other, '$.group');
UPDATE scores SET other = json_remove(other, '$.group');

-- JSON: what the file's name, and each sheet, said last.
ALTER TABLE samples ADD COLUMN said TEXT NOT NULL DEFAULT '{}';

ALTER TABLE scores ADD COLUMN removed INTEGER NOT NULL DEFAULT 0;
