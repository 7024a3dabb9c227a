-- An animal that is out of every result, with whatever images and scores it has or will have.
CREATE TABLE removed_animals (name TEXT PRIMARY KEY);

-- `scores.removed` is now 1 for a score that was removed by itself, and 2 for one that went with its sheet.
UPDATE scores SET removed = 2
WHERE path IN (SELECT path FROM scores GROUP BY path HAVING min(removed) AND count(*) > 1);
