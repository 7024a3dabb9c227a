-- A camera reuses its file names, so several inputs may have one path. An input can be taken out of the results.
CREATE TABLE inputs_3 (
    id INTEGER PRIMARY KEY,
    job TEXT NOT NULL,
    path BLOB NOT NULL,             -- absolute, in the file system's bytes
    scene INTEGER NOT NULL,         -- from 1 in a file of several, else 0
    file TEXT NOT NULL UNIQUE,      -- as the tables show it
    name TEXT NOT NULL UNIQUE,      -- stem of its outputs
    sha256 TEXT NOT NULL,
    fingerprint TEXT NOT NULL,      -- hash of the version, model and settings behind its calls
    run INTEGER NOT NULL REFERENCES runs,
    facts TEXT NOT NULL,            -- JSON: size, pixel size, notes
    outputs TEXT NOT NULL,          -- JSON: its files in the study folder
    written_on TEXT NOT NULL,       -- YYYY-MM-DD: the day on which its file was last written
    removal TEXT NOT NULL           -- empty, or why it is in no result: "removed" or "replaced"
);

INSERT INTO inputs_3
SELECT inputs.*, (SELECT substr(started, 1, 10) FROM runs WHERE runs.id = run), '' FROM inputs;
DROP TABLE inputs;
ALTER TABLE inputs_3 RENAME TO inputs;

-- The overlays of an input that is removed, or on its way to another name. No later run can draw them again.
CREATE TABLE shelved (
    input INTEGER NOT NULL REFERENCES inputs,
    ending TEXT NOT NULL,           -- of the file's name, after the input's
    content BLOB NOT NULL,
    PRIMARY KEY (input, ending)
);

-- Each change to something that the study had been told. Calls have their own trail, `corrections`.
CREATE TABLE history (
    id INTEGER PRIMARY KEY,
    made TEXT NOT NULL,             -- ISO 8601, UTC
    who TEXT NOT NULL,
    subject TEXT NOT NULL,          -- an image, a score, an animal, a job or "study"
    action TEXT NOT NULL,           -- "change", "remove", "restore" or "replace"
    field TEXT NOT NULL,
    was TEXT NOT NULL,
    now TEXT NOT NULL,
    why TEXT NOT NULL
);

CREATE TRIGGER history_stays_as_written BEFORE UPDATE ON history
BEGIN SELECT RAISE(ABORT, 'the history is append-only'); END;

CREATE TRIGGER history_is_kept BEFORE DELETE ON history
BEGIN SELECT RAISE(ABORT, 'the history is append-only'); END;
