-- The files of the study folder that gonadia wrote. No other is ever replaced or removed.
CREATE TABLE written (
    output TEXT NOT NULL,           -- path within the study folder
    sha256 TEXT NOT NULL,           -- of a content that it was given; empty where format 1 wrote it
    PRIMARY KEY (output, sha256)
);

-- Format 1 kept no list, but its file names follow from its results.
INSERT OR IGNORE INTO written SELECT output, '' FROM (
    SELECT 'report.html' AS output FROM runs
    UNION SELECT 'tables/' || value || '.csv'
        FROM runs, json_each('["smears", "days"]') WHERE job = 'smear'
    UNION SELECT 'tables/' || value || '.csv'
        FROM runs, json_each('["tubules", "stage_frequencies", "cell_counts"]') WHERE job != 'smear'
    UNION SELECT 'tables/markers.csv' FROM markers
    UNION SELECT value FROM inputs, json_each(inputs.outputs)
    UNION SELECT printf(value, name) FROM inputs,
        json_each('["tables/cells/%s.parquet", "figures/cells/%s.svg", "figures/per-sertoli/%s.svg"]')
        WHERE job != 'smear'
    UNION SELECT printf('overlays/%s.marker%d.jpg', inputs.name, channel + 1)
        FROM markers JOIN inputs ON inputs.id = input
    UNION SELECT printf(value, channel + 1, inputs.name) FROM markers JOIN inputs ON inputs.id = input,
        json_each('["figures/marker%d/%s.svg", "figures/marker%d-histogram/%s.svg"]')
    UNION SELECT 'simulated/' || file FROM inputs JOIN runs ON runs.id = run
        WHERE json_extract(settings, '$.simulated')
);
