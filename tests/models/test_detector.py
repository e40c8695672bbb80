import json

import numpy as np
import pytest
from command_line import run_command, run_json_command
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from samples import get_reference_path, make_gratings, save_image
from scipy import ndimage, signal
from skimage import data
from sklearn.svm import LinearSVC

import glancelab as gl
from glancelab.data.annotations import read_annotations
from glancelab.data.boxes import Boxes, compute_iou_matrix, suppress_non_maxima
from glancelab.models.detector.scoring import match_by_ellipse, rank_detections
from glancelab.models.detector.svm import fit_svm
from glancelab.models.detector.windows import Window, _correlate_blocks

OBJECTS = {"head": data.camera()[60:220, 150:310], "coin": data.coins()[90:160, 175:245]}
FAST_SETTINGS = {"window": (32, 32), "cell": 4, "levels": 4, "mining_rounds": 1}
VOC_TEXT = (
    "<annotation><filename>a.png</filename><object><name>cat</name><bndbox>"
    "<xmin>11</xmin><ymin>6</ymin><xmax>30</xmax><ymax>35</ymax>"
    "</bndbox></object></annotation>"
)
SIZE_CSV_TEXT = "Image;Label;X;Y;Width;Height\na.png;cat;10;5;20,0;30\n"
CORNER_CSV_TEXT = "filename,width,height,class,xmin,ymin,xmax,ymax\na.png,60,50,cat,10,5,30,35\n"


def write_scenes(directory, count, seed):
    """Write images of a head and a coin on noise, and return the path of their COCO file."""
    rng = np.random.default_rng(seed)
    images = []
    annotations = []
    for index in range(count):
        scene = ndimage.gaussian_filter(rng.uniform(0, 255, (100, 150)), 1.5).astype(np.uint8)
        for class_index, pixels in enumerate(OBJECTS.values()):
            left = 75 * class_index
            side, x, y = rng.integers((34, left, 0), (50, left + 25, 50)).tolist()
            scene[y : y + side, x : x + side] = ndimage.zoom(pixels, side / len(pixels), order=1)
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": index + 7,
                    "category_id": class_index + 5,
                    "bbox": [x, y, side, side],
                    "area": side**2,
                    "iscrowd": 0,
                }
            )
        images.append(
            {"id": index + 7, "file_name": save_image(directory / f"{index}.png", scene).name}
        )
    categories = [{"id": index + 5, "name": name} for index, name in enumerate(OBJECTS)]
    document = {"images": images, "annotations": annotations, "categories": categories, "info": {}}
    path = directory / "truth.json"
    path.write_text(json.dumps(document))
    return path


def write_annotation_file(path, text):
    save_image(path.with_name("a.png"), np.zeros((50, 60), np.uint8))
    path.write_text(text)
    return path


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("scenes") / "a.glance"
    gl.learn(write_scenes(path.parent, 10, 0), path, "detector", settings=FAST_SETTINGS)
    return path


def test_two_classes_are_detected_and_scored_as_by_pycocotools(model_path, tmp_path):
    truth_path = write_scenes(tmp_path / "test", 8, 1)
    document = json.loads(truth_path.read_text())
    document["annotations"][3]["iscrowd"] = 1
    truth_path.write_text(json.dumps(document))
    images = sorted(truth_path.parent.glob("*.png"))
    coco_path = tmp_path / "out.json"
    report = tmp_path / "a.html"
    outputs = "--coco", coco_path, "--draw", tmp_path / "drawings", "--report", report
    result = run_json_command("detect", model_path, *images, "--truth", truth_path, *outputs)
    truth = COCO(truth_path)
    oracle = COCOeval(truth, truth.loadRes(str(coco_path)), "bbox")
    oracle.evaluate()
    oracle.accumulate()
    oracle.summarize()
    ap, ap50 = (np.mean([row[key] for row in result["scores"]]) for key in ("ap", "ap50"))
    assert [ap, ap50] == pytest.approx(oracle.stats[:2])
    assert ap50 > 0.95
    assert {box["label"] for box in result["results"][0]["boxes"]} == set(OBJECTS)
    assert len(list((tmp_path / "drawings").glob("*.boxes.*"))) == 8
    box_count = sum(len(image["boxes"]) for image in result["results"])
    assert f"{box_count} boxes in 8 images." in report.read_text("utf-8")


def test_training_images_are_not_scored(model_path):
    image = model_path.with_name("0.png")
    with pytest.raises(gl.GlancelabError, match="learned from them"):
        gl.detect(model_path, [image], truth=model_path.with_name("truth.json"))


def test_an_image_smaller_than_the_window_has_no_boxes(model_path):
    assert len(gl.detect(model_path, [np.zeros((10, 200))], top=3).boxes[0]) == 0


@pytest.mark.parametrize(
    ("name", "text"), [("a.xml", VOC_TEXT), ("a.csv", SIZE_CSV_TEXT), ("b.csv", CORNER_CSV_TEXT)]
)
def test_annotation_formats_give_the_same_box(tmp_path, name, text):
    annotations = read_annotations(write_annotation_file(tmp_path / name, text))
    assert annotations.boxes[0].bounds.tolist() == [[10, 5, 20, 30]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", SIZE_CSV_TEXT.replace("10", "90"), r"a.csv, line 2: .* outside a.png"),
        ("a.xml", VOC_TEXT.replace("xmax", "right"), r"a.xml, object 1"),
        ("a.json", "[1]", "a.json: not COCO"),
    ],
)
def test_an_invalid_annotation_is_reported_with_its_location(tmp_path, name, text, message):
    with pytest.raises(gl.GlancelabError, match=message):
        read_annotations(write_annotation_file(tmp_path / name, text))


def test_the_scan_equals_scipys_correlation(rng):
    blocks = rng.normal(size=(9, 14, 36)).astype(np.float32)
    weights = rng.normal(size=(3, 4, 36)).astype(np.float32)
    expected = signal.correlate(blocks, weights, "valid")[..., 0] + 2
    np.testing.assert_allclose(_correlate_blocks(blocks, weights, 2.0), expected, atol=1e-3)


def test_the_svm_equals_liblinears(rng):
    is_positive = np.arange(200) < 100
    features = (rng.normal(size=(200, 36)) + 0.3 * is_positive[:, None]).astype(np.float32)
    window = fit_svm(Window(np.zeros((1, 1, 36)), 0, 4), features[:100], [features[100:]], 0.05)
    oracle = LinearSVC(C=0.05, intercept_scaling=100).fit(features, is_positive)
    expected = oracle.decision_function(features)
    np.testing.assert_allclose(window.score_features(features), expected, atol=0.05)


def test_suppression_keeps_the_best_box_and_is_idempotent(rng):
    boxes = Boxes.from_arrays(rng.uniform(5, 50, (200, 4)), rng.random(200), "a")
    selected = suppress_non_maxima(boxes)
    assert selected.scores[0] == boxes.scores.max()
    assert np.array_equal(suppress_non_maxima(selected).bounds, selected.bounds)
    assert np.triu(compute_iou_matrix(selected.bounds, selected.bounds), 1).max() <= 0.3


@pytest.mark.parametrize(
    ("offsets", "expected"),
    [
        ([(0, 10)], [True]),
        ([(25, 0)], [True]),
        ([(20, 8)], [False]),
        ([(0, 0), (0, 0)], [True, False]),
    ],
)
def test_the_uiuc_criterion_accepts_one_detection_inside_the_ellipse(offsets, expected):
    truth = Boxes.from_arrays([50, 20, 100, 40], 1, "car")
    detections = Boxes.from_arrays([(50 + dx, 20 + dy, 100, 40) for dx, dy in offsets], 1, "car")
    assert (
        rank_detections([detections], [truth], "car", match_by_ellipse).is_correct.tolist()
        == expected
    )


def test_a_whole_image_classifier_labels_windows_and_segments(tmp_path):
    path = tmp_path / "a.glance"
    gl.make_model("textons", textons=10).fit(*make_gratings(3)).save(path)
    level, _, upright = make_gratings(1, seed=4)[0]
    scene = save_image(tmp_path / "s.png", np.hstack([level, upright]))
    boxes = run_json_command("detect", path, scene, "--top", 8)["results"][0]["boxes"]
    best_x_by_label = {box["label"]: box["x"] for box in reversed(boxes)}
    assert best_x_by_label["level"] < 50 < best_x_by_label["upright"]
    assert (
        run_command("detect", path, scene, "--segments", "--draw", tmp_path / "drawings").exit_code
        == 0
    )
    assert gl.read_image(tmp_path / "drawings" / "s.mask.png").shape == (64, 128)


def test_the_default_window_detects_small_objects(tmp_path):
    model = gl.learn(write_scenes(tmp_path / "train", 10, 0), model="detector")
    truth_path = write_scenes(tmp_path / "test", 6, 1)
    scores = gl.detect(model, sorted(truth_path.parent.glob("*.png")), truth=truth_path).scores
    assert min(row["ap50"] for row in scores) > 0.9


@pytest.mark.slow
def test_the_cars_study_reaches_its_recall():
    rows = gl.reproduce("cars", data=get_reference_path("uiuc-cars")).rows
    assert rows[0].measured >= 0.99
    assert rows[1].measured >= 0.97
