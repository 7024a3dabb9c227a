"""The commands that change calls."""

__all__: list[str] = []
