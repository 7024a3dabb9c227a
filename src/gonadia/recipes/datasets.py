"""Which files of the data folder may be trained on, and their labels. Nothing here needs torch."""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from scipy import ndimage

from gonadia.images.files import read_pixels

OWN = Path(__file__).parent  # holds the labels that come with gonadia
# The tubule network learns from neither animal. The nucleus network learns from 259 nuclei of the bear.
TEST_ANIMALS = TEST_BEAR, TEST_MINK = "bear_21737", "mink_M02"
SERIES_KEPT_BACK = ("LBN42", "LBN43")  # two of the four mice that were photographed for 21 days
# People staged these, but the smear network never learns from them, so they can score and calibrate it.
EXPERIMENT_KEPT_BACK, MICE_KEPT_BACK = "Auto3", ("CRH20", "CRH24", "CRH34")
NUINSSEG_UM_PER_PX = 0.25
# The testis, and every sixth slide in alphabetical order.
NUINSSEG_TEST_SLIDES = (
    *(f"human_{organ}" for organ in ("testis", "bladder", "kidney", "pancreas", "spleen")),
    *(f"mouse_{organ}" for organ in ("heart", "thymus")),
)


def smear_labels(data: Path) -> pd.DataFrame:
    return pd.read_csv(data / "smear" / "labels.csv")


def smear_training_rows(data: Path) -> pd.DataFrame:
    """Return the ODES images with boxes that share no slide with a test image or a SECREIT field."""
    labels = smear_labels(data)
    scored = labels.split_group[(labels.source == "secreit") | (labels.split == "test")]
    return labels[(labels.source == "odes") & ~labels.split_group.isin(scored)]


def lavage_labels(data: Path) -> pd.DataFrame:
    """The unstained smears, with the columns that `smear_labels` gives the others. An animal is a group."""
    rows = pd.read_csv(data / "smear" / "wet" / "labels.csv")
    return rows.assign(file="wet/" + rows.file, source="wet", split_group=rows.animal)


def staged_by_people(data: Path) -> pd.DataFrame:
    """SECREIT's fields and the lab's lavages. The network learns from those marked `for_network`."""
    secreit = smear_labels(data).query("source == 'secreit'")
    rows = pd.concat([secreit, lavage_labels(data)], ignore_index=True)
    kept_back = [*rows.split_group[rows.experiment == EXPERIMENT_KEPT_BACK], *MICE_KEPT_BACK]
    return rows.assign(for_network=~rows.split_group.isin(kept_back)).dropna(subset="stage")


def lavage_training_rows(data: Path) -> pd.DataFrame:
    """Unstained smears of the mice that the lab never staged, with rough, model-labelled cell shares.

    `leukocytes`, `cornified` and `nucleated` are percent of the cells' area. The network learns from those
    marked `for_network`.
    """
    shares = pd.read_csv(OWN / "lavage_shares.csv")
    rows = lavage_labels(data).merge(shares.assign(file="wet/" + shares.file))
    return rows.assign(for_network=~rows.animal.isin(SERIES_KEPT_BACK))


def smear_boxes(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """Read a YOLO file as rows of kind, x, y and width in pixels, without its zero-sized boxes."""
    boxes = np.array(path.read_text().split(), float).reshape(-1, 5) * [1, *shape[1::-1] * 2]
    cells = np.column_stack([boxes[:, :3], np.sqrt(boxes[:, 3] * boxes[:, 4])])
    cells = cells[cells[:, 3] > 2]
    leukocytes, nucleated = cells[:, 0] == 0, cells[:, 0] == 2
    # A few files swap these two classes, which shows as leukocytes far larger than epithelial cells.
    widths = [np.median(cells[rows, 3]) if rows.any() else np.nan for rows in (leukocytes, nucleated)]
    if widths[0] > 1.4 * widths[1]:
        cells[leukocytes, 0], cells[nucleated, 0] = 2, 0
    return cells


def carnivores(data: Path, kind: str, left_out: str | tuple[str, ...] = TEST_ANIMALS) -> list[Path]:
    """Return the fields whose names begin with `kind`, such as `bear`, without the animals `left_out`."""
    paths = sorted(data.glob(f"he/carnivore/images/{kind}*.jpg"))
    return [path for path in paths if not path.name.startswith(left_out)]


def nuinsseg_training_images(data: Path) -> list[Path]:
    return [p for p in sorted(data.glob("he/nuinsseg/images/*.jpg")) if not p.name.startswith("human_testis")]


def nuinsseg_split(data: Path) -> tuple[list[Path], list[Path]]:
    """Return the training tiles of the bright-field nucleus network, and the tiles that test it."""
    tiles = sorted(data.glob("he/nuinsseg/images/*.jpg"))
    kept_back = [p for p in tiles if p.name.startswith(NUINSSEG_TEST_SLIDES)]
    return [p for p in tiles if p not in kept_back], kept_back


def label_image(image: Path, folder: str) -> np.ndarray:
    """The labels that belong to `image`, from the sibling `folder`."""
    return read_pixels(image.parents[1] / folder / f"{image.stem}.png")[..., 0]


def carnivore_tubules(image: Path) -> np.ndarray:
    """Label every tubule of a carnivore field, those cut by the frame too, from the epithelium mask."""
    epithelium = label_image(image, "epithelium") > 0
    whole = label_image(image, "whole_tubules").astype(np.int32)
    # The masks have a drawn frame, which would join every ring and every gap that reaches it.
    epithelium = np.pad(epithelium[8:-8, 8:-8], 8, mode="edge")
    cut = (epithelium & ~ndimage.maximum_filter(whole > 0, 5)).astype(np.uint8)
    rings, _ = ndimage.label(cv2.morphologyEx(cut, cv2.MORPH_OPEN, np.ones((7, 7), np.uint8)))
    walls = np.where(rings > 0, rings + whole.max(), whole)
    labels = walls.copy()
    # A gap is a lumen when nearly all its border is one tubule's, and most of it lies in that tubule's hull.
    gaps, count = ndimage.label(ndimage.minimum_filter(walls == 0, 5))
    for gap in range(1, count + 1):
        area = cv2.dilate((gaps == gap).astype(np.uint8), np.ones((7, 7), np.uint8)) > 0
        border = np.bincount(walls[area], minlength=2)[1:]
        if border.max() > 0.9 * border.sum():
            ring = border.argmax() + 1
            hull = cv2.convexHull(cv2.findNonZero((walls == ring).astype(np.uint8)))
            if cv2.fillConvexPoly(np.zeros(area.shape, np.uint8), hull, 1)[area].mean() > 0.5:
                labels[area & (walls == 0)] = ring
    return labels


def plain_stages(rows: pd.DataFrame) -> pd.Series:
    """The stage of each boxed image whose cell mix leaves no doubt, and None for the others."""
    counts = rows[["n_leukocyte", "n_cornified", "n_nucleated"]].to_numpy(float)
    total = counts.sum(axis=1)
    leukocytes, cornified, nucleated = (counts / np.maximum(total, 1)[:, None]).T * (total >= 20)
    rules = [leukocytes >= 0.7, cornified >= 0.8, (nucleated >= 0.5) & (leukocytes < 0.1)]
    stages = pd.Series(np.select(rules, ["diestrus", "estrus", "proestrus"], ""), rows.index)
    return stages.where(stages != "")


def nakata_training_panels(data: Path) -> pd.DataFrame:
    """The DAPI panels of figures 1, 3 and 7. The other figures are for testing."""
    panels = pd.read_csv(data / "dapi" / "nakata" / "panels.csv")
    return panels[panels.stain.str.contains("DAPI") & panels.file.str.contains("fig[137]")]
