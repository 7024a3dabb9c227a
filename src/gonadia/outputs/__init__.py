"""The files that are derived from a study: tables, the workbook and each slide's exports."""
