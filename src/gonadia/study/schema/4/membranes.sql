-- WKB lines, in pixels: the stretches of the outline that are basement membrane. NULL where that is not known.
ALTER TABLE tubules ADD COLUMN membrane BLOB;

-- Earlier formats cut an outline off at 1.5 pixels of the tubule network from the image's frame.
UPDATE tubules SET membrane = (
    SELECT membrane_of(
        tubules.outline,
        tubules.touches_edge,
        (
            SELECT group_concat(hex(part.outline)) FROM tubules AS part
            WHERE part.input = tubules.input AND part.profile = tubules.profile AND part.tubule != tubules.tubule
        ),
        json_extract(facts, '$.width'),
        json_extract(facts, '$.height'),
        1.5 * json_extract(card, '$.um_per_px.tubules') / json_extract(facts, '$.um_per_px')
    )
    FROM inputs JOIN runs ON runs.id = inputs.run WHERE inputs.id = tubules.input
);

-- They did not keep the rim of an eyepiece, which may cut any tubule at the edge of such a picture.
UPDATE tubules SET membrane = NULL
WHERE touches_edge AND input IN (SELECT input FROM tubules WHERE membrane IS NULL);

-- The cached rows of the table of tubules lack their membranes.
UPDATE published SET revision = 'outdated ' || revision;
