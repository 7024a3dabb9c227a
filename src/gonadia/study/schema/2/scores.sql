-- Stages that a person scored by eye, without images.
CREATE TABLE scores (
    animal TEXT NOT NULL,
    date TEXT NOT NULL,             -- YYYY-MM-DD, MM-DD, or a study day's number
    stage TEXT,                     -- NULL for a day that the sheet leaves unscored
    other TEXT NOT NULL,            -- JSON: the sheet's further columns
    path BLOB NOT NULL,             -- of the sheet
    PRIMARY KEY (animal, date)
);
