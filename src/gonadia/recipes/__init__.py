"""How the shipped models are trained from the public data."""
