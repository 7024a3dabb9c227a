"""Read the cells of a stored study."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from gonadia.errors import GonadiaError
from gonadia.options import PathLike, as_list
from gonadia.outputs.slide_exports import cell_tables
from gonadia.study.store import open_study


def read_cells(study: PathLike, files: Sequence[str] | None = None) -> pd.DataFrame:
    """Read the nuclei of a study's slides, with every correction. This needs no images.

    Args:
        study: The study's folder.
        files: Only these slides, by their `file` in the tables.

    Returns:
        A row per nucleus, with the columns of `tables/cells/`, and `held_back` if a slide is.

    Example:
        >>> gonadia.read_cells("study").query("not excluded").groupby(["group", "type"]).area_um2.mean()
    """
    with open_study(Path(study)) as opened:
        slides = {slide.file: slide for slide in opened.slides()}
        wanted = list(slides if files is None else dict.fromkeys(as_list(files)))
        if not slides or not wanted:
            raise GonadiaError(f"{study}: there is no slide of testis to read")
        if unknown := [file for file in wanted if file not in slides]:
            raise GonadiaError(f"{study}: it has no slide {unknown[0]}; its slides are {', '.join(slides)}")
        batches = [batch for file in wanted for batch in cell_tables(opened, slides[file])]
    cells = pd.concat(batches, ignore_index=True)
    held_back = {file: ";".join(slides[file].doubts) for file in wanted if slides[file].is_held_back}
    return cells.assign(held_back=cells.file.map(held_back).astype("string")) if held_back else cells
