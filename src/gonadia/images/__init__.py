"""The only code that opens image files: regions, channels and pixel size."""
