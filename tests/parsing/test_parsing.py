import itertools

import cv2
import numpy as np
import pytest
from command_line import run_json_command
from samples import save_image
from scipy import ndimage, stats
from skimage import data

import glancelab as gl
from glancelab.parsing.regions import Background, compute_model_energies
from glancelab.parsing.search import find_objects, parse_image
from glancelab.stimuli.composites import make_composite
from glancelab.studies.parsing import compute_pixel_accuracy


def test_the_parse_of_a_composite_is_accurate(rng):
    truth = make_composite(rng)
    assert compute_pixel_accuracy(parse_image(truth.grey), truth) > 0.85


def test_region_energies_equal_a_direct_fit_to_the_visible_pixels(rng):
    y, x = np.indices((30, 40))
    levels = np.float32(rng.normal(60 + 2 * x + 0.05 * y * y, 6))
    is_visible = rng.random(levels.shape) < 0.8
    sums = Background(levels[..., None], is_visible).compute_sums(np.zeros_like(x))
    values = levels[is_visible].astype(float)
    design = np.dstack([x**0, x, y, x * x, x * y, y * y])[is_visible]
    residuals = [values - values.mean(), values - design @ np.linalg.lstsq(design, values)[0]]
    costs = [-stats.norm.logpdf(errors, scale=errors.std()).sum() for errors in residuals]
    density, _ = np.histogram(values, 16, (0, 256), density=True)
    costs.append(-np.log(density[values.astype(int) // 16]).sum())
    expected = 0.08 * np.array(costs) + np.array([2, 7, 15]) / 2 * np.log(len(values) + 1) + 10
    np.testing.assert_allclose(compute_model_energies(sums)[0], expected, rtol=1e-4)


@pytest.mark.parametrize("shape", [(90, 120), (1, 1), (3, 200), (200, 1, 3), (1, 1, 3)])
@pytest.mark.parametrize(("level", "noise"), [(0.5, 0.02), (0, 0), (1, 0)])
def test_a_uniform_image_is_one_region(rng, shape, level, noise):
    result = gl.parse(rng.normal(level, noise, shape))
    assert (result.labels == 1).all()
    assert result["regions"]["area_fraction"].tolist() == [1]
    assert "objects" not in result.tables
    np.testing.assert_allclose(result.synthesis, level, atol=0.06)
    assert np.isfinite(result.residual).all()


def test_regions_of_equal_luma_are_separated_by_colour(rng):
    pixels = np.empty((40, 60, 3))
    pixels[:, :30] = (0.8, 0.3, 0.3)
    pixels[:, 30:] = (0.3, 0.555, 0.3)
    result = gl.parse(pixels + rng.normal(0, 0.02, pixels.shape))
    assert result["regions"]["area_fraction"].tolist() == [0.5, 0.5]
    np.testing.assert_allclose(result.colour_synthesis, pixels, atol=0.01)


def test_the_same_seed_gives_the_same_parse():
    first, second = (gl.parse(data.astronaut(), side=128, seed=3) for _ in range(2))
    assert first.to_dict() == second.to_dict()
    for name in ("labels", "colour_synthesis", "boundary_probability"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))


@pytest.mark.parametrize(
    ("degrees", "gains"),
    [*itertools.product([-20, 0, 20], [(1, 1), (0.2, 1)]), (0, (0.3, 0.3))],
)
def test_a_face_is_found_under_rotation_and_uneven_light(degrees, gains):
    portrait = gl.read_image(data.astronaut()[10:220, 120:330], grey=True)
    rotated = ndimage.rotate(cv2.pyrDown(portrait), degrees, reshape=False, mode="nearest")
    pixels = np.float32(rotated * np.linspace(*gains, len(rotated))).clip(0, 1)
    face = max(find_objects(pixels, pixels, 0), key=lambda verdict: verdict.probability)
    assert face.is_accepted
    assert face.proposal.kind == "face"
    x, y, side, _ = face.proposal.bounds
    np.testing.assert_allclose([x + side / 2, y + side / 2], 53, atol=8)


@pytest.mark.slow
@pytest.mark.parametrize("load", [data.grass, data.gravel, data.brick])
def test_a_texture_has_no_objects(load):
    pixels = gl.read_image(cv2.pyrDown(load()))
    assert not any(verdict.is_accepted for verdict in find_objects(pixels, pixels, 0))


def test_the_command_finds_one_face_and_writes_the_label_map(tmp_path):
    image = save_image(tmp_path / "a.png", data.astronaut())
    output_directory = tmp_path / "out"
    tables = run_json_command("parse", image, "-o", output_directory)["tables"]
    (face,) = [row for row in tables["objects"] if row["kind"] == "face"]
    assert face["x"] + face["width"] / 2 == pytest.approx(225, abs=20)
    assert face["probability"] > 0.7
    file_names = {path.name for path in output_directory.iterdir()}
    assert {"labels.png", "synthesis.png", "residual.png", "rejected.csv"} <= file_names
    labels = cv2.imread(str(output_directory / "labels.png"), cv2.IMREAD_UNCHANGED)
    expected_numbers = [row["number"] for row in tables["regions"] + tables["objects"]]
    assert np.unique(labels).tolist() == expected_numbers
