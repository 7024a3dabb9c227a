-- The built-in cycle rules now read short gaps, and let estrus fall between two smears. A lab's file stays.
UPDATE settings
SET setting = json_set(setting, '$.allowed_gap_days', 2, '$.next_stages.proestrus', json('["estrus", "metestrus"]'))
WHERE name = 'rules' AND json_extract(setting, '$.name') IN ('mouse', 'rat');
