"""Read annotations from other tools, and log them as corrections of a study."""
