-- The audit trail. Rows are only ever added: an undo is a further row.

CREATE TABLE corrections (
    id INTEGER PRIMARY KEY,
    step INTEGER NOT NULL,          -- shared by the rows of one action, which are undone together
    undoes INTEGER,                 -- the step that this row takes back
    input INTEGER NOT NULL REFERENCES inputs,
    run INTEGER NOT NULL,           -- the analysis that the person saw
    sha256 TEXT NOT NULL,           -- and the image
    kind TEXT NOT NULL,             -- "smear", "tubule", "cell" or "marker"
    number INTEGER NOT NULL,        -- of the object in that analysis; a marker's channel; 0 for a smear
    anchor TEXT NOT NULL,           -- JSON: how to find the object in another analysis
    field TEXT NOT NULL,
    old TEXT NOT NULL,              -- JSON; an outline is WKT in pixels, and null before it was added
    new TEXT NOT NULL,              -- JSON; an outline is null once it is deleted
    who TEXT NOT NULL,
    made TEXT NOT NULL,             -- ISO 8601, UTC
    why TEXT NOT NULL,
    blind INTEGER NOT NULL          -- made without sight of the model's call
);

CREATE INDEX corrections_by_input ON corrections (input);
CREATE INDEX corrections_by_step ON corrections (step);
CREATE INDEX corrections_by_undone ON corrections (undoes);

CREATE TRIGGER corrections_stay_as_written BEFORE UPDATE ON corrections
BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END;

CREATE TRIGGER corrections_are_kept BEFORE DELETE ON corrections
BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END;

-- INSERT OR REPLACE fires no delete trigger.
CREATE TRIGGER corrections_are_not_replaced BEFORE INSERT ON corrections
WHEN EXISTS (SELECT 1 FROM corrections WHERE id = NEW.id)
BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END;
