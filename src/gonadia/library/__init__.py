"""One function for each job, on arrays and tables in memory. A study calls the same ones."""
