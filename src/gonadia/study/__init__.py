"""The study folder: storage, batches, tables and exports."""
