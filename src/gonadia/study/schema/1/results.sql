-- Format 1 of study.db. Columns marked JSON hold UTF-8 JSON text.

CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    job TEXT NOT NULL,              -- "smear", or a testis protocol
    started TEXT NOT NULL,          -- ISO 8601, UTC
    version TEXT NOT NULL,          -- of gonadia
    settings TEXT NOT NULL,         -- JSON
    card TEXT NOT NULL,             -- JSON: the model's card
    skipped TEXT NOT NULL           -- JSON: files that are no images
);

CREATE TABLE inputs (
    id INTEGER PRIMARY KEY,
    job TEXT NOT NULL,
    path BLOB NOT NULL,             -- absolute, in the file system's bytes
    scene INTEGER NOT NULL,         -- from 1 in a file of several, else 0
    file TEXT NOT NULL UNIQUE,      -- as the tables show it
    name TEXT NOT NULL UNIQUE,      -- stem of its outputs
    sha256 TEXT NOT NULL,
    recipe TEXT NOT NULL,           -- hash of the version, model and settings behind its calls
    run INTEGER NOT NULL REFERENCES runs,
    facts TEXT NOT NULL,            -- JSON: size, pixel size, notes
    outputs TEXT NOT NULL,          -- JSON: its files in the study folder
    UNIQUE (job, path, scene)
);

CREATE TABLE failures (
    job TEXT NOT NULL,
    path BLOB NOT NULL,
    scene INTEGER NOT NULL,
    file TEXT NOT NULL,
    cause TEXT NOT NULL,
    PRIMARY KEY (job, path, scene)
);

CREATE TABLE samples (
    input INTEGER PRIMARY KEY REFERENCES inputs,
    animal TEXT NOT NULL,
    date TEXT,                      -- YYYY-MM-DD
    other TEXT NOT NULL             -- JSON: the sheet's further columns
);

CREATE TABLE smears (
    input INTEGER PRIMARY KEY REFERENCES inputs,
    model_stage TEXT NOT NULL,
    probabilities TEXT NOT NULL,    -- JSON: by stage
    flags TEXT NOT NULL,            -- JSON
    counts TEXT NOT NULL            -- JSON: by cell type
);

CREATE TABLE tubules (
    input INTEGER NOT NULL REFERENCES inputs,
    tubule INTEGER NOT NULL,
    profile INTEGER NOT NULL,       -- shared by the parts of a profile that spans several stages
    model_stage TEXT NOT NULL,
    probabilities TEXT NOT NULL,    -- JSON: by stage
    flags TEXT NOT NULL,            -- JSON
    counts TEXT NOT NULL,           -- JSON: by cell type; empty when nuclei were not looked for
    condition TEXT,
    most_advanced TEXT,
    excluded INTEGER NOT NULL,
    touches_edge INTEGER NOT NULL,
    x_px REAL NOT NULL,
    y_px REAL NOT NULL,
    area_um2 REAL NOT NULL,
    diameter_um REAL NOT NULL,
    lumen_um2 REAL,
    epithelium_height_um REAL,
    outline BLOB NOT NULL,          -- WKB polygon, in pixels
    PRIMARY KEY (input, tubule)
);

CREATE TABLE markers (
    input INTEGER NOT NULL REFERENCES inputs,
    channel INTEGER NOT NULL,       -- from 0
    name TEXT NOT NULL,
    region TEXT NOT NULL,           -- "nucleus" or "ring"
    threshold REAL,                 -- NULL where none was given and the channel has no signal
    automatic INTEGER NOT NULL,
    PRIMARY KEY (input, channel)
);

CREATE TABLE details (
    input INTEGER PRIMARY KEY REFERENCES inputs,
    preview BLOB NOT NULL,          -- JPEG, for the report
    cells BLOB NOT NULL             -- Parquet: a row per cell
);
