"""The routes of the start page, and those that the app adds to the review of a study."""
