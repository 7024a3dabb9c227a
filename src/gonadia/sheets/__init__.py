"""Read what people type: sample sheets, scores by eye, dates and patterns of file names."""
