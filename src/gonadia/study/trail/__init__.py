"""The audit trail, and what it makes of the model's calls, which are never changed."""
