"""What people look at: overlays, figures and the report page."""
