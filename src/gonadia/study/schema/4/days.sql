-- Whether a smear's stage was also a decision on its day. The latest such row gives the day its stage.
ALTER TABLE corrections ADD COLUMN decides_day INTEGER NOT NULL DEFAULT 0;

DROP TRIGGER corrections_stay_as_written;

-- Earlier formats let the reviewed fields vote by their cells. A correction decides if it won when it was made.
WITH labels AS (
    SELECT
        row.id, input, animal, date, new,
        old != new OR blind OR new != json_quote(model_stage) AS overrules,
        (SELECT max(1, total(value)) FROM json_each(counts)) AS cells
    FROM corrections AS row JOIN smears USING (input) LEFT JOIN samples USING (input)
    WHERE field = 'stage' AND undoes IS NULL AND NOT EXISTS (
        SELECT 1 FROM corrections AS undo WHERE undo.undoes = row.step
        AND NOT EXISTS (SELECT 1 FROM corrections WHERE undoes = undo.step)
    )
)
UPDATE corrections SET decides_day = 1 WHERE id IN (
    SELECT id FROM labels AS own WHERE overrules AND own.new = coalesce((
        SELECT new FROM (
            SELECT max(id), new, cells FROM labels
            WHERE animal = own.animal AND date = own.date AND id <= own.id GROUP BY input
        )
        WHERE new != '"unscorable"' GROUP BY new ORDER BY sum(cells) DESC LIMIT 1
    ), own.new)
);

CREATE TRIGGER corrections_stay_as_written BEFORE UPDATE ON corrections
BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END;
