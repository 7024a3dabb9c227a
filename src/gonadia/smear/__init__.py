"""Vaginal smears: the cells of a field, and the estrous stage that they show."""
