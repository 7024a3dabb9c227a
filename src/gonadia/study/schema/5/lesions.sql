-- Measures by which tubules are ranked against the controls. They are NULL in an analysis of an earlier format.
ALTER TABLE tubules ADD COLUMN basal_heads INTEGER;
ALTER TABLE tubules ADD COLUMN cells_in_lumen INTEGER;
ALTER TABLE tubules ADD COLUMN vacuoles_um2 REAL;
