"""The browser app in which a person checks and corrects calls."""
