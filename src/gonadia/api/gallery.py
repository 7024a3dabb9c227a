"""Pictures of one stage with one cell type picked out."""

__all__: list[str] = []
