-- A picture is known by its pixels, whatever tags its file is given. This is their checksum. It is that of the
-- file for a large slide, and for an input of an earlier format until a command meets its file.
ALTER TABLE inputs ADD COLUMN pixels TEXT NOT NULL DEFAULT '';
UPDATE inputs SET pixels = sha256;
