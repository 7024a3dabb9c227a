"""A lab's labels, from a reviewed study, stage-named folders or a sheet."""
