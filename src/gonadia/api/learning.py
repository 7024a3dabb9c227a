"""The commands that take in a lab's labels."""

__all__: list[str] = []
