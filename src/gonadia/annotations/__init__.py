"""Exchange annotations with QuPath and other tools."""
