-- An input lists every file that showed its picture, and a correction on any other file has no effect.
-- Earlier formats noted some cells or tubules with each correction, and compared them whenever it was read.
WITH
    changed AS (SELECT DISTINCT input FROM corrections JOIN inputs ON inputs.id = input WHERE corrections.sha256 != inputs.sha256),
    centres (input, x, y, reach_px) AS (
        SELECT input, json_extract(value, '$[0]'), json_extract(value, '$[1]'), 2
        FROM changed JOIN smears USING (input) JOIN details USING (input), json_each(centres_of(cells))
        UNION ALL
        SELECT input, x_px, y_px, 10.0 / json_extract(facts, '$.um_per_px')
        FROM changed JOIN tubules USING (input) JOIN inputs ON id = input
    ),
    noted (input, sha256, x, y) AS (
        SELECT input, sha256, json_extract(value, '$[0]'), json_extract(value, '$[1]')
        FROM changed JOIN corrections USING (input), json_each(anchor, '$.landmarks')
    ),
    same AS (
        SELECT input, sha256 FROM noted GROUP BY input, sha256 HAVING 0.5 <= avg(EXISTS (
            SELECT 1 FROM centres AS c WHERE c.input = noted.input
            AND (c.x - noted.x) * (c.x - noted.x) + (c.y - noted.y) * (c.y - noted.y) <= reach_px * reach_px
        ))
        UNION SELECT inputs.id, value FROM inputs, json_each(facts, '$.earlier_sha256')
    )
UPDATE inputs
SET facts = json_set(facts, '$.earlier_sha256', json((SELECT json_group_array(sha256) FROM same WHERE input = inputs.id)))
WHERE id IN changed;
