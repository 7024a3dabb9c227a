-- A slide's `facts` now hold its `doubts`, which earlier formats had only as sentences among its notes.
UPDATE inputs SET facts = json_set(facts, '$.doubts', json((
    SELECT json_group_array(CASE WHEN value LIKE 'Its nuclei%' THEN 'pixel-size' ELSE 'unfamiliar-nuclei' END)
    FROM json_each(facts, '$.notes')
    WHERE value LIKE 'Its nuclei are too %' OR value LIKE 'Warning: its nuclei are unlike %'
)))
WHERE job != 'smear';

-- Pages show these notes too, so they name no option of a command.
UPDATE inputs SET facts = replace(facts, ', and give it with --um-per-px', '') WHERE job != 'smear';
