CREATE TABLE settings (
    name TEXT PRIMARY KEY,          -- of a choice that holds for the whole study
    setting TEXT NOT NULL           -- JSON
);
