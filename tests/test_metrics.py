"""The measures of `gonadia evaluate`, against scikit-learn, pycocotools and SECREIT's own tables."""

import numpy as np
import pandas as pd
import pytest
import shapely
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sklearn import metrics

from gonadia.evaluation.calls import Call, Calls
from gonadia.evaluation.compare import compare
from gonadia.evaluation.scores import Scores
from gonadia.labels.model import LabelledImage, Objects
from gonadia.study.label import Label

STAGES = ["A", "B", "C", "D"]
FRAME = shapely.box(0, 0, 200, 200)


def scored(pairs, stages=STAGES):
    scores = Scores(pairs.unit.max() + 1)
    scores.stages(pairs, stages)
    return scores.tables()


def values(tables, subject, measure, column="value"):
    rows = tables["metrics"].query("subject == @subject and measure == @measure")
    return rows.set_index("class")[column]


def image(name, stages=None, cells=None):
    return LabelledImage(None, name, name, name, stages or Objects(), cells or Objects())


@pytest.fixture(scope="module")
def pairs():
    rng = np.random.default_rng(0)
    truth, units = rng.integers(4, size=300), rng.integers(6, size=300)
    chances = (rng.random((300, 4)) + np.eye(4)[truth] * units[:, None] / 7).round(1)  # with ties
    named = {"unit": units, "reference": np.take(STAGES, truth), "model": np.take(STAGES, chances.argmax(1))}
    return pd.DataFrame(named | {f"p_{stage}": own for stage, own in zip(STAGES, chances.T, strict=True)})


def test_stage_measures_equal_scikit_learns(pairs):
    tables, both = scored(pairs), (pairs.reference, pairs.model)
    overall = {
        "accuracy": metrics.accuracy_score,
        "balanced accuracy": metrics.balanced_accuracy_score,
        "kappa": metrics.cohen_kappa_score,
    }
    for measure, theirs in overall.items():
        assert values(tables, "stage", measure)["all"] == pytest.approx(theirs(*both))
    by_class = zip(
        ("precision", "sensitivity", "F1"), metrics.precision_recall_fscore_support(*both), strict=False
    )
    for measure, theirs in by_class:
        assert values(tables, "stage", measure)[STAGES].tolist() == pytest.approx(theirs)
    assert tables["confusion"].amount.tolist() == metrics.confusion_matrix(*both).ravel().tolist()
    for stage in STAGES:
        ranked = pairs.reference == stage, pairs[f"p_{stage}"]
        assert values(tables, "stage", "AUC")[stage] == pytest.approx(metrics.roc_auc_score(*ranked))
        curve = tables["roc"].query("stage == @stage")[["false_positive_rate", "sensitivity", "threshold"]]
        assert np.allclose(curve.T, metrics.roc_curve(*ranked, drop_intermediate=False))


def test_intervals_resample_animals_so_copies_of_their_images_do_not_narrow_them(pairs):
    def interval(rows):
        tables = scored(rows[["unit", "reference", "model"]])
        return [values(tables, "stage", "accuracy", end)["all"] for end in ("ci_low", "ci_high")]

    by_animal, by_image = interval(pairs), interval(pairs.assign(unit=range(len(pairs))))
    assert interval(pd.concat([pairs] * 5)) == pytest.approx(by_animal)
    assert np.ptp(by_animal) > 2 * np.ptp(by_image)
    assert np.isnan(interval(pairs.assign(unit=pairs.unit % 2))).all()


def test_a_sample_without_errors_still_has_intervals():
    stages = list("ABC") * 8
    pairs = pd.DataFrame({"unit": np.arange(24) // 4, "reference": stages, "model": stages})
    tables = scored(pairs.assign(**{f"p_{name}": pairs.model == name for name in "ABC"}), list("ABC"))
    assert values(tables, "stage", "accuracy", "ci_low")["all"] == pytest.approx(0.86, abs=0.005)
    assert (tables["metrics"].ci_low < 0.9).all() and tables["metrics"].ci_high.tolist() == pytest.approx(
        [1] * 18
    )
    assert (tables["stage_frequencies"].ci_low < 0).all()


def test_each_reader_but_the_one_who_is_the_reference_is_a_point_on_the_roc():
    stages = [("A", "A"), ("B", "A"), ("B", "B"), ("A", "B"), ("B", "B"), ("B", "B")]
    called = [
        (image(str(i), Objects([Label(name=lee, readings={"Kim": kim, "Lee": lee})])), Calls(FRAME, [], []))
        for i, (kim, lee) in enumerate(stages)
    ]
    points = compare(called, ["A", "B"], [])["reader_points"].to_numpy().tolist()
    assert points == [["Kim", "A", 0.25, 0.5, 6], ["Kim", "B", 0.5, 0.75, 6]]


@pytest.mark.parametrize(
    ("counts", "accuracy", "sensitivity", "specificity"),
    [
        ([466, 2, 18, 14, 50, 3, 1, 11, 171], 93.3, [95.9, 74.6, 93.4], [94.0, 98.1, 96.2]),
        ([411, 34, 41, 7, 41, 19, 3, 7, 173], 84.9, [84.6, 61.2, 94.5], [96.0, 93.9, 89.2]),
    ],
    ids=["SECREIT", "CBR-LargeT"],
)
def test_table_1_of_secreit_follows_from_its_table_2(counts, accuracy, sensitivity, specificity):
    cells = pd.DataFrame([(0, a, b) for a in "DPE" for b in "DPE"], columns=["unit", "reference", "model"])
    tables = scored(cells.loc[cells.index.repeat(counts)], list("DPE"))
    for measure, theirs in {
        "accuracy": [accuracy],
        "sensitivity": sensitivity,
        "specificity": specificity,
    }.items():
        assert (100 * values(tables, "stage", measure)).round(1).tolist() == theirs


def test_the_cycle_closes_and_no_stage_is_next_to_none():
    rows = {"unit": 0, "reference": ["A", "A", "A", "D"], "model": ["D", "B", "C", "unstaged"]}
    tables = scored(pd.DataFrame(rows))
    assert values(tables, "stage", "within one stage")["all"] == 0.5
    frequencies = tables["stage_frequencies"].set_index("stage")
    assert frequencies.loc[["A", "unstaged"], "difference"].tolist() == [-75, 25]


def test_average_precision_equals_that_of_pycocotools():
    rng, called = np.random.default_rng(1), []
    truth = {"images": [], "annotations": [], "categories": [{"id": 0}, {"id": 1}, {"id": 2}], "info": {}}
    found = []
    for number in range(4):
        boxes, kinds = (
            np.hstack([rng.uniform(0, 170, (30, 2)), rng.uniform(12, 30, (30, 2))]),
            rng.integers(3, size=30),
        )
        labels, calls = [], []
        truth["images"].append({"id": number})
        for (x, y, w, h), kind in zip(boxes, kinds.tolist(), strict=True):
            own = {"image_id": number, "category_id": kind, "bbox": [x, y, w, h], "area": w * h, "iscrowd": 0}
            truth["annotations"].append(own | {"id": len(truth["annotations"]) + 1})
            labels.append(Label(shapely.box(x, y, x + w, y + h), STAGES[kind], True))
        for row in rng.integers(30, size=36):
            (x, y, w, h), score = boxes[row] + rng.normal(0, 1.8, 4), rng.random()
            kind = int(kinds[row] if rng.random() < 0.8 else rng.integers(3))
            found.append({"image_id": number, "category_id": kind, "bbox": [x, y, w, h], "score": score})
            calls.append(Call(shapely.box(x, y, x + w, y + h), STAGES[kind], score))
        called.append((image(str(number), cells=Objects(labels, complete=True)), Calls(FRAME, [], calls)))
    coco = COCO()
    coco.dataset = truth
    coco.createIndex()
    theirs = COCOeval(coco, coco.loadRes(found), "bbox")
    for step in (theirs.evaluate, theirs.accumulate, theirs.summarize):
        step()
    tables = compare(called, [], STAGES[:3])
    ours = [values(tables, "cell box", measure)["mean"] for measure in ("AP50", "AP75")]
    assert ours == pytest.approx(theirs.stats[1:3], abs=1e-6) and 0 < ours[1] < ours[0] < 1


def test_area_measures_equal_those_of_the_painted_pixels():
    drawn = {"A": (0, 0, 80, 80), "B": (100, 0, 180, 90), "C": (10, 110, 90, 190)}
    found = {"A": (10, 0, 120, 70), "C": (10, 100, 80, 190), "B": (120, 120, 160, 170)}
    pixels = np.full((2, 200, 200), "none")
    for plane, boxes in zip(pixels, (drawn, found), strict=True):
        for stage, (x0, y0, x1, y1) in boxes.items():
            plane[y0:y1, x0:x1] = stage
    labels = Objects([Label(shapely.box(*box), stage, True) for stage, box in drawn.items()], complete=True)
    calls = Calls(FRAME, [Call(shapely.box(*box), stage, 1) for stage, box in found.items()], [])
    tables, both = compare([(image("a", labels), calls)], STAGES, []), pixels.reshape(2, -1)
    overall = {
        "pixel accuracy": metrics.accuracy_score(*both),
        "mean accuracy": metrics.balanced_accuracy_score(*both),
        "mean IoU": metrics.jaccard_score(*both, average="macro"),
        "weighted IoU": metrics.jaccard_score(*both, average="weighted"),
    }
    for measure, theirs in overall.items():
        assert values(tables, "stage area", measure)["all"] == pytest.approx(theirs)
    dice = metrics.f1_score(*both, labels=STAGES[:3], average=None)
    assert values(tables, "stage area", "Dice")[[*STAGES[:3], "mean"]].tolist() == pytest.approx(
        [*dice, dice.mean()]
    )


@pytest.mark.parametrize(
    ("more", "precision"),
    [({}, 1), ({"complete": True}, 1 / 3), ({"rejected": [shapely.box(50, 0, 60, 10)]}, 1 / 2)],
)
def test_a_call_is_false_only_where_somebody_looked(more, precision):
    boxes = [shapely.box(x, 0, x + 10, 10) for x in (0, 50, 100)]
    labels = Objects([Label(boxes[0], "A", True)], **more)
    calls = [Call(box, "A", 1) for box in boxes]
    tables = compare([(image("a", labels, labels), Calls(FRAME, calls, calls))], STAGES, STAGES)
    for subject in ("stage area", "tubule outline", "cell type", "cell box"):
        assert values(tables, subject, "precision")["A"] == pytest.approx(precision)
