-- What the report needs of a slide's cells, so that an unchanged slide's are not read again.
CREATE TABLE published (
    input INTEGER PRIMARY KEY REFERENCES inputs,
    revision TEXT NOT NULL,         -- of gonadia, and of the calls that its files show
    facts TEXT NOT NULL,            -- JSON: each marker's counts and histogram
    picture BLOB NOT NULL           -- JPEG: the stage map
);
