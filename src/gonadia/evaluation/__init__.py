"""Score a model's calls against a person's labels."""
