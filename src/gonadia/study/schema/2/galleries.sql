CREATE TABLE galleries (
    input INTEGER NOT NULL REFERENCES inputs,
    stage TEXT NOT NULL,
    type TEXT NOT NULL,
    revision TEXT NOT NULL,         -- of the calls that it shows
    caption TEXT NOT NULL,
    preview BLOB,                   -- JPEG, for the report; NULL when no tubule is at that stage
    PRIMARY KEY (input, stage, type)
);
