"""Testis sections: tubules, nuclei and stages, one pipeline for every protocol."""
