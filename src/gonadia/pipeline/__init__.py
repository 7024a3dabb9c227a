"""Run a job over many images, here or on a cluster, and store the results in a study."""
