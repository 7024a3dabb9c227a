-- Each sheet keeps its own scores, so removing a wrong sheet loses nothing that another one gave.
CREATE TABLE scores_5 (
    animal TEXT NOT NULL,
    date TEXT NOT NULL,             -- YYYY-MM-DD, MM-DD, or a study day's number
    stage TEXT,                     -- NULL for a day that the sheet leaves unscored
    other TEXT NOT NULL,            -- JSON: the sheet's further columns
    path BLOB NOT NULL,             -- of the sheet
    removed INTEGER NOT NULL,       -- 1 if it was removed by itself, and 2 if it went with its sheet
    turn INTEGER NOT NULL DEFAULT 0,        -- higher for a sheet that was given later
    is_covered INTEGER NOT NULL DEFAULT 0,  -- another sheet's row decides this animal's day
    PRIMARY KEY (animal, date, path)
);

INSERT INTO scores_5 (animal, date, stage, other, path, removed)
SELECT animal, date, stage, other, path, removed FROM scores ORDER BY rowid;
DROP TABLE scores;
ALTER TABLE scores_5 RENAME TO scores;
