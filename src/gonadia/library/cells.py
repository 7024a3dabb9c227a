"""Read the cells of a stored study, and hand cells to Scanpy and Squidpy."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gonadia.corrections.reviewed import ReviewedSlide
from gonadia.errors import GonadiaError
from gonadia.options import PathLike, as_list
from gonadia.outputs.slide_exports import cell_tables
from gonadia.study.store import open_study

if TYPE_CHECKING:
    from anndata import AnnData

_NEEDED = ["file", "cell", "x_px", "y_px"]


def read_cells(study: PathLike, files: Sequence[str] | None = None) -> pd.DataFrame:
    """Read the nuclei of a study's slides, with every correction. This needs no images.

    Args:
        study: The study's folder.
        files: Only these slides, by their `file` in the tables.

    Returns:
        A row per nucleus, with the columns of `tables/cells/`, and `held_back` if a slide is.

    Examples:
        >>> gonadia.read_cells("study").query("not excluded").groupby(["group", "type"]).area_um2.mean()
    """
    with open_study(Path(study)) as opened:
        slides = {slide.file: slide for slide in opened.slides()}
        wanted = list(slides if files is None else dict.fromkeys(as_list(files)))
        if not slides or not wanted:
            raise GonadiaError(f"{study}: there is no slide of testis to read")
        if unknown := [file for file in wanted if file not in slides]:
            raise GonadiaError(f"{study}: it has no slide {unknown[0]}; its slides are {', '.join(slides)}")
        batches = [batch for file in wanted for batch in cell_tables(ReviewedSlide(opened, slides[file]))]
    cells = pd.concat(batches, ignore_index=True)
    held_back = {file: ";".join(slides[file].doubts) for file in wanted if slides[file].is_held_back}
    return cells.assign(held_back=cells.file.map(held_back).astype("string")) if held_back else cells


def to_anndata(cells: pd.DataFrame) -> "AnnData":
    """Turn a table of cells into AnnData. This needs the extra `gonadia[anndata]`.

    Args:
        cells: A result's `cells`, those of `read_cells`, or some of their rows.

    Returns:
        Each marker's mean in `X` and its calls in `layers["positive"]`, x and y in pixels in
        `obsm["spatial"]`, and the other columns in `obs`.

    Examples:
        >>> gonadia.to_anndata(gonadia.read_cells("study")).write_h5ad("cells.h5ad")
    """
    if not find_spec("anndata"):
        raise GonadiaError("to_anndata needs anndata; install it with: pip install 'gonadia[anndata]'")
    from anndata import AnnData

    if not (isinstance(cells, pd.DataFrame) and set(_NEEDED) <= set(cells.columns)):
        raise GonadiaError(f"pass a table of cells, with the columns {', '.join(_NEEDED)}")
    stems = [name.removesuffix("_positive") for name in cells.columns if str(name).endswith("_positive")]
    markers = [name for name in stems if f"{name}_mean" in cells]
    means, calls = ([f"{name}_{kind}" for name in markers] for kind in ("mean", "positive"))
    names = cells.file.astype(str) + ":" + cells.cell.astype(str)
    if names.duplicated().any():
        raise GonadiaError("two images have the same name; give each its own in the column file")
    obs = cells.drop(columns=[*means, *calls]).set_axis(_index(names))
    for name in obs.columns[obs.dtypes.map(lambda dtype: dtype.kind == "O").to_numpy(bool)]:
        codes, values = pd.factorize(obs[name], sort=True)
        obs[name] = pd.Categorical.from_codes(codes, _index(values))
    return AnnData(
        X=cells[means].to_numpy(np.float32, na_value=np.nan),
        obs=obs,
        var=pd.DataFrame(index=_index(markers)),
        obsm={"spatial": cells[["x_px", "y_px"]].to_numpy(float)},
        layers={"positive": cells[calls].to_numpy(np.float32, na_value=np.nan)},
    )


def _index(texts: object) -> pd.Index:
    """Return an index of plain objects. By default, anndata cannot save pandas' own type of text."""
    return pd.Index(np.asarray(texts, object), dtype=object)
