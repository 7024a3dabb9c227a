-- One row. It outlasts a kill, so the next command or page knows that the tables must be written.
CREATE TABLE state (
    files_lag INTEGER NOT NULL      -- something was stored after the tables and the report were last written
);

INSERT INTO state SELECT EXISTS (SELECT 1 FROM written);

DELETE FROM settings WHERE name = 'review_published';
