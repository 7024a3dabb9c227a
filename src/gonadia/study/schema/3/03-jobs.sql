-- A copy of the lab's model that each job uses, as the files of its folder.
CREATE TABLE model_files (
    job TEXT NOT NULL,
    name TEXT NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (job, name)
);

-- Whether `--model` gave the model. Earlier formats kept only its card, which tells how it was trained.
ALTER TABLE runs ADD COLUMN is_lab_model INTEGER NOT NULL DEFAULT 0;
UPDATE runs SET is_lab_model = json_extract(card, '$.command') NOT LIKE 'python -m gonadia.training %';

-- Each job's `JobSettings` are those of its latest analysis.
INSERT INTO settings
SELECT 'job ' || job, json_object(
    'stages', coalesce(json_extract(settings, '$.stages'), 3),
    'model', CASE WHEN is_lab_model THEN json_extract(card, '$.name') ELSE '' END,
    'um_per_px', json_patch('{}', json_object('unknown', json_extract(settings, '$.um_per_px')))
)
FROM runs WHERE id IN (SELECT max(run) FROM inputs GROUP BY job);
