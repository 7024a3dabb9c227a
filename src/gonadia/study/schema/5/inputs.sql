-- An input loses its list of outputs, since `written` has them all.
CREATE TABLE inputs_5 (
    id INTEGER PRIMARY KEY,
    job TEXT NOT NULL,
    path BLOB NOT NULL,             -- absolute, in the file system's bytes
    scene INTEGER NOT NULL,         -- from 1 in a file of several, else 0
    file TEXT NOT NULL UNIQUE,      -- as the tables show it
    name TEXT NOT NULL UNIQUE,      -- stem of its outputs
    sha256 TEXT NOT NULL,           -- of its file
    fingerprint TEXT NOT NULL,      -- of the method behind its calls
    run INTEGER NOT NULL REFERENCES runs,
    facts TEXT NOT NULL,            -- JSON: the other fields of `SmearInput` or `SlideInput`
    written_on TEXT NOT NULL,       -- YYYY-MM-DD: the day on which its file was last written
    removal TEXT NOT NULL,          -- empty, or why it is in no result: "removed" or "replaced"
    pixels TEXT NOT NULL            -- `sha256` for a large slide, and for an older input until its file is met
);

INSERT INTO inputs_5
SELECT
    id, job, path, scene, file, name, sha256, fingerprint, run,
    json_insert(facts, '$.channel_files', json_array()), written_on, removal, pixels
FROM inputs;
DROP TABLE inputs;
ALTER TABLE inputs_5 RENAME TO inputs;

-- A job's method is now that of its latest run.
UPDATE settings SET setting = json_remove(setting, '$.method') WHERE name LIKE 'job %';

UPDATE inputs SET facts = json_set(facts, '$.protocol', json(known_rules(json_extract(facts, '$.protocol'))))
WHERE job != 'smear';
