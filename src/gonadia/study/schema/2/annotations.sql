-- What `gonadia import` keeps beside the audit trail, for training and evaluation. Rows are only added.
CREATE TABLE imports (
    id INTEGER PRIMARY KEY,
    input INTEGER NOT NULL REFERENCES inputs,
    sha256 TEXT NOT NULL,           -- of the image
    kind TEXT NOT NULL,             -- "tubule" or "cell"
    complete INTEGER NOT NULL,      -- the file held every object of that kind in the image
    marks TEXT NOT NULL,            -- JSON: a smear's cells, each as WKT in pixels, type, and whether blind
    who TEXT NOT NULL,
    made TEXT NOT NULL,             -- ISO 8601, UTC
    why TEXT NOT NULL
);
