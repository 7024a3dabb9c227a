"""The study's database, with its records and settings."""
