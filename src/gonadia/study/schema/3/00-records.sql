-- `inputs.facts` now holds the fields of `ImageFacts` or `SlideFacts`, the same for every input of a job.

ALTER TABLE inputs RENAME COLUMN recipe TO fingerprint;

-- Format 1 drew the calls on every preview, and recorded only the name of a slide's protocol.
UPDATE inputs SET facts = json_set(facts, '$.preview_shows_calls', json('true'))
WHERE json_extract(facts, '$.plain_preview') IS NULL;

UPDATE inputs SET facts = json_insert(facts, '$.protocol', json('{
    "name": "mouse-dapi",
    "species": "mouse",
    "stain": "DAPI",
    "fluorescent": true,
    "scheme": "mouse stages I-XII in the five classes of STAGETOOL (Meikar et al., doi:10.1210/endocr/bqac202)",
    "types": ["Sert", "Spg", "Spc-prePach", "Spc-Pach", "m2m", "Spc-sec", "RS", "elSpt-early", "elSpt-late", "other"],
    "spermatids": ["RS", "elSpt-early", "elSpt-late"],
    "heads": "elSpt-late",
    "spermatocyte": "Spc-Pach",
    "min_score": 0.55,
    "nucleus_um": 7.1,
    "sure_score": 0,
    "depleted_below_per_100um": 20.0,
    "stages": {"I-V": ["Spc-Pach", "RS", "elSpt-late"], "VI-VIII": ["Spc-Pach", "RS", "elSpt-late"], "IX": ["Spc-prePach", "Spc-Pach", "elSpt-early"], "X-XI": ["Spc-prePach", "Spc-Pach", "elSpt-early"], "XII": ["Spc-prePach", "elSpt-late"]},
    "within_um": {"Spg": 14.0, "Spc-prePach": 26.0, "Sert": 30.0, "other": 12.0},
    "beyond_um": {"m2m": 6.0, "Spc-sec": 6.0, "RS": 6.0, "elSpt-early": 6.0, "elSpt-late": 5.0},
    "alike": [],
    "min_area_um2": 0,
    "basal_from_um2": {"Spc-Pach": 50.0},
    "without_signs": {"XII": "I-V"},
    "min_signs": 1,
    "only_in": {"Spc-prePach": ["VI-VIII", "IX", "X-XI", "XII"], "m2m": ["XII"], "Spc-sec": ["XII"]},
    "counts_as": {},
    "per_spermatocyte": {},
    "hard_to_tell": [],
    "gallery": null
}'))
WHERE job = 'mouse-dapi';

UPDATE inputs SET facts = json_insert(facts, '$.protocol', json('{
    "name": "dog-he",
    "species": "dog",
    "stain": "H&E",
    "fluorescent": false,
    "scheme": "dog stages I-VIII in five groups, with spermiation complete in V and meiotic divisions in VIII",
    "types": ["SG/PL", "SP", "M", "R", "E", "Sert", "other"],
    "spermatids": ["R", "E"],
    "heads": "E",
    "spermatocyte": "SP",
    "min_score": 0.45,
    "nucleus_um": 6.1,
    "sure_score": 0.65,
    "depleted_below_per_100um": 12.0,
    "stages": {"I-II": ["SP", "R", "E"], "III-IV": ["SP", "R", "E"], "V": ["SG/PL", "SP", "R"], "VI-VII": ["SP", "E"], "VIII": ["SP", "M", "E"]},
    "within_um": {"SG/PL": 13.0, "Sert": 36.0, "other": 8.0},
    "beyond_um": {"R": 9.0, "E": 5.0},
    "alike": [["SG/PL", "R"]],
    "min_area_um2": 2.0,
    "basal_from_um2": {},
    "without_signs": {"VIII": "VI-VII"},
    "min_signs": 2,
    "only_in": {"M": ["VIII"]},
    "counts_as": {"I-II": {"M": "SP"}, "III-IV": {"M": "SP"}, "V": {"M": "SP"}, "VI-VII": {"M": "SP", "R": "E"}},
    "per_spermatocyte": {"V": {"SG/PL": 0.55}},
    "hard_to_tell": [["I-II", "III-IV"]],
    "gallery": ["V", "SG/PL"]
}'))
WHERE job = 'dog-he';

UPDATE inputs SET facts = json_set(facts, '$.protocol.scheme', json_extract(facts, '$.scheme'))
WHERE job != 'smear';

UPDATE inputs SET facts = json_remove(facts, '$.plain_preview', '$.scheme');

-- Format 1 kept no confidence for a smear's cells, nor what else a nucleus could be in another stage.
UPDATE details SET cells = with_column(cells, 'confidence', NULL)
WHERE input IN (SELECT id FROM inputs WHERE job = 'smear');

UPDATE details SET cells = with_column(with_column(cells, 'placed_type', ''), 'anytime_type', '')
WHERE input IN (SELECT id FROM inputs WHERE job != 'smear' AND json_extract(facts, '$.preview_shows_calls'));

-- This is only a cache, and its JSON now holds table rows.
DELETE FROM published;
