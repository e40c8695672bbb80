import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from command_line import run_command, run_json_command
from samples import get_reference_path, save_image
from skimage import data

import glancelab as gl
from glancelab.retrieval.index_file import IndexFile, open_index
from glancelab.retrieval.verification import fit_homography

IMAGE_NAMES = ("astronaut", "camera", "chelsea", "coffee", "coins", "rocket")
HOMOGRAPHY = np.array([[0.7, 0.45, -20], [-0.4, 0.75, 130], [1e-4, 0, 1]])
STORED_DIRECTORY = Path(__file__).parents[1] / "stored" / "search"


def load_photograph(name):
    return cv2.resize(getattr(data, name)(), (320, 260), interpolation=cv2.INTER_AREA)


def warp_photograph(name):
    return cv2.warpPerspective(load_photograph(name), HOMOGRAPHY, (360, 340))


def search_names(index_path, query, **options):
    (matches,) = gl.search(index_path, [query], **options)["matches"]
    return [Path(match["image"]).stem for match in matches]


@pytest.fixture
def index_path(tmp_path):
    photo_directory = tmp_path / "set" / "photos"
    for name in IMAGE_NAMES:
        save_image(photo_directory / f"{name}.png", load_photograph(name))
    path = photo_directory.with_name("a.index")
    gl.index(photo_directory, path)
    return path


def test_a_warped_view_is_verified_and_outlined(index_path, tmp_path):
    query = save_image(tmp_path / "q.png", warp_photograph("coffee"))
    report = tmp_path / "a.html"
    (result,) = run_json_command("search", index_path, query, "--top", 3, "--report", report)[
        "results"
    ]
    assert [match["verified"] for match in result["matches"]] == [True, False, False]
    query_corners = np.array([[[0.0, 0], [360, 0], [360, 340], [0, 340]]])
    expected = cv2.perspectiveTransform(query_corners, np.linalg.inv(HOMOGRAPHY))[0] / (320, 260)
    best = result["matches"][0]
    np.testing.assert_allclose(best["outline"], expected, atol=0.03)
    assert f"{best['inliers']} points matched in coffee.png" in report.read_text("utf-8")


def test_a_region_selects_part_of_the_query_and_must_lie_inside_it(index_path):
    query = np.hstack([load_photograph("astronaut"), load_photograph("chelsea")])
    assert search_names(index_path, query, region=(330, 0, 300, 260))[0] == "chelsea"
    assert search_names(index_path, query, region=(0, 0, 300, 260))[0] == "astronaut"
    with pytest.raises(gl.GlancelabError, match="within the image"):
        search_names(index_path, query, region=(600, 0, 300, 100))


def test_an_unindexed_object_is_reported_as_not_found(index_path, tmp_path):
    query = save_image(tmp_path / "q.png", load_photograph("gravel"))
    report = tmp_path / "a.html"
    assert "not found" in run_command("search", index_path, query, "--report", report).stdout
    assert "Not found" in report.read_text("utf-8")


def test_similarities_equal_those_of_dense_vectors_after_updates(index_path):
    photo_directory = index_path.with_name("photos")
    save_image(photo_directory / "coins.png", load_photograph("brick"))
    save_image(photo_directory / "grass.png", load_photograph("grass"))
    assert gl.index(photo_directory, index_path)["added"] == 2
    assert gl.index(photo_directory / "camera.png", index_path, remove=True)["images"] == 6
    with open_index(index_path) as index:
        image_ids = [image.image_id for image in index.list_images().values()]
        keypoints = [index.read_keypoints(image_id) for image_id in image_ids]
        counts = np.array([np.bincount(rows["word"], minlength=2**16) for rows in keypoints])
        vectors = counts * np.log(6 / np.maximum((counts > 0).sum(axis=0), 1))
        vectors /= vectors.sum(axis=1, keepdims=True)
        for vector, query in zip(vectors, keypoints, strict=True):
            actual = index.compute_similarities(query)[image_ids]
            expected = 1 - np.abs(vectors - vector).sum(axis=1) / 2
            np.testing.assert_allclose(actual, expected, atol=1e-4)
    assert "camera" not in search_names(index_path, load_photograph("camera"))
    assert search_names(index_path, load_photograph("brick"))[0] == "coins"


def test_an_interrupted_update_leaves_the_index_unchanged(index_path, monkeypatch):
    def raise_interrupt(self):
        raise KeyboardInterrupt

    original_bytes = index_path.read_bytes()
    image = save_image(index_path.with_name("more.png"), load_photograph("grass"))
    monkeypatch.setattr(IndexFile, IndexFile.update_norms.__name__, raise_interrupt)
    for target in (index_path, index_path.with_name("new.index")):
        with pytest.raises(KeyboardInterrupt):
            gl.index(image, target)
    assert index_path.read_bytes() == original_bytes
    assert {path.name for path in index_path.parent.iterdir()} == {"a.index", "more.png", "photos"}


def test_a_blank_image_is_indexed_with_a_warning(index_path):
    blank = save_image(index_path.with_name("blank.png"), np.zeros((50, 50), np.uint8))
    with pytest.warns(gl.GlancelabWarning, match="No keypoints in .*blank"):
        gl.index(blank, index_path)
    assert len(search_names(index_path, np.zeros((50, 50)))) == 7


def test_paths_are_relative_to_the_index(index_path, tmp_path):
    moved_path = Path(shutil.move(index_path.parent, tmp_path / "moved")) / index_path.name
    query = load_photograph("coins")
    (matches,) = gl.search(moved_path, [query])["matches"]
    assert matches[0]["image"] == str(moved_path.parent / "photos" / "coins.png")
    separated_path = moved_path.rename(tmp_path / "separated.index")
    with pytest.warns(gl.GlancelabWarning, match="Cannot find 6 indexed images"):
        search_names(separated_path, query, report=tmp_path / "a.html")
    assert "Cannot open" in (tmp_path / "a.html").read_text("utf-8")


def test_an_update_refuses_another_file_type_or_other_settings(index_path):
    photo_directory = index_path.with_name("photos")
    with pytest.raises(gl.GlancelabError, match="not a glancelab index"):
        gl.index(photo_directory, photo_directory / "coins.png")
    with pytest.raises(gl.GlancelabError, match=r"another keypoints \(1000, not 50\)"):
        gl.index(photo_directory, index_path, settings={"keypoints": 50})


def test_a_homography_is_recovered_among_outliers(rng):
    sources = rng.uniform(0, 300, (80, 2))
    expected = cv2.perspectiveTransform(sources[None], HOMOGRAPHY)[0]
    targets = np.vstack([expected[:40], rng.uniform(0, 300, (40, 2))])
    fit = fit_homography(np.hstack([sources, targets]))
    assert np.abs(fit.transform_points(sources) - expected).max() < 1


def test_network_features_retrieve_a_mirrored_grey_image(index_path, tmp_path):
    deep_path = tmp_path / "deep.index"
    settings = {"network": "facebook/dinov2-small"}
    gl.index(index_path.with_name("photos"), deep_path, settings=settings)
    assert search_names(deep_path, load_photograph("chelsea")[:, ::-1, 1])[0] == "chelsea"


def test_the_stored_index_gives_its_recorded_result():
    table = gl.search(STORED_DIRECTORY / "format-1.index", [warp_photograph("camera")])
    results = [(Path(match["image"]).stem, match["verified"]) for match in table["matches"][0]]
    assert results == [("camera", True), ("coins", False)]


@pytest.mark.slow
def test_the_retrieval_study_reaches_its_ukbench_score():
    assert gl.reproduce("retrieval", data=get_reference_path("ukbench")).rows[0].measured > 3.85
