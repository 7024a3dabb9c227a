"""Pictures of results: overlays, galleries and their colours."""
