-- A random sample stays as it was first drawn, whatever is added to the study or analysed anew.

CREATE TABLE blind_samples (
    job TEXT NOT NULL,
    size INTEGER NOT NULL,          -- as asked for
    seed INTEGER NOT NULL,
    place INTEGER NOT NULL,         -- in the sample, from 0
    input INTEGER NOT NULL,
    x_px REAL,                      -- a point within the tubule; null for a smear
    y_px REAL,
    population INTEGER NOT NULL,    -- how many calls it was drawn from
    drawn TEXT NOT NULL,            -- ISO 8601, UTC
    PRIMARY KEY (job, size, seed, place)
);
