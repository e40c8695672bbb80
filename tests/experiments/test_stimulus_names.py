"""Two different images never share a drawing name, under which the lab stores their pixels."""

import io
from contextlib import closing

import numpy as np
import pytest
from designs import write_experiment
from PIL import Image

import glancelab as gl
from glancelab.experiments import read_experiment
from glancelab.experiments.registry import PARADIGMS
from glancelab.lab.sessions import Lab
from glancelab.lab.store import Store, get_database_path
from glancelab.observers.simulated import iterate_planned_trials

pytestmark = pytest.mark.filterwarnings("ignore::glancelab.errors.GlancelabWarning")
SIDE = 32


def write_images(directory, seed, count=6, suffix=".png"):
    rng = np.random.default_rng(seed)
    for label in ("cat", "dog"):
        (directory / label).mkdir(parents=True)
        for number in range(count):
            pixels = rng.integers(0, 256, (SIDE, SIDE, 3), np.uint8)
            Image.fromarray(pixels).save(directory / label / f"{number}{suffix}")
    return directory


def make_abx(directory, images, tests, **settings):
    return write_experiment(
        directory, "abx", images, tests=tests, training_blocks=0, display__pixels=SIDE, **settings
    )


def assert_names_identify_pixels(path):
    pixels_by_name = {}
    for trial in iterate_planned_trials(read_experiment(path)):
        for drawing in trial.get_drawings():
            pixels = drawing.render_pixels()[0]
            expected = pixels_by_name.setdefault(drawing.name, pixels)
            assert np.array_equal(pixels, expected), drawing.name
    return pixels_by_name


@pytest.mark.parametrize(
    ("samples", "probes", "suffix"),
    [
        ("intact/images", "negative/images", ".png"),
        ("images.intact", "images.negative", ".png"),
        ("intact/images", "negative/images", ".bmp"),
        ("intact/images", "negative/Images", ".png"),
    ],
)
def test_served_pixels_equal_the_source_files(tmp_path, samples, probes, suffix):
    write_images(tmp_path / samples, 0)
    write_images(tmp_path / probes, 1, suffix=suffix)
    path = make_abx(tmp_path, tmp_path / samples, [{"probes": probes, "trials": 20}])
    paradigm = read_experiment(path)
    with closing(Store(get_database_path(path), create=True)) as store:
        Lab(paradigm, store)
        for trial in iterate_planned_trials(paradigm):
            for layer, directory in {"target": probes, "left": samples, "right": samples}.items():
                (drawing,) = trial.get_drawings((layer,))
                served = Image.open(io.BytesIO(store.get_stimulus(drawing.name)["png"]))
                with Image.open(tmp_path / directory / drawing.source.partition("/")[2]) as source:
                    assert np.array_equal(served, source)


def test_one_directory_at_several_sizes_keeps_its_sources(tmp_path):
    images = write_images(tmp_path / "images", 0)
    tests = [
        {"name": f"test {index}", "probes": "images", "probe_scale": scale}
        for index, scale in enumerate((0.5, 0.25, 1, 0.5))
    ]
    path = make_abx(tmp_path, images, tests)
    names = assert_names_identify_pixels(path)
    assert {name.partition(" ")[2] for name in names} == {"", "size=16x16", "size=8x8"}
    assert len(read_experiment(path).get_source_files()) == 12


def test_matching_to_different_sets_gives_different_names(tmp_path):
    images = write_images(tmp_path / "all" / "images", 0)
    write_images(tmp_path / "some" / "images", 0)
    (tmp_path / "some" / "images" / "cat" / "5.png").unlink()
    tests = [{"name": "all"}, {"name": "some", "probes": "some/images"}]
    conditions = [{"name": "matched", "match_spectrum": "full"}]
    assert_names_identify_pixels(make_abx(tmp_path, images, tests, conditions=conditions))


@pytest.mark.parametrize("training_seed", [0, 1])
def test_training_images_and_their_masks_have_distinct_names(tmp_path, training_seed):
    images = write_images(tmp_path / "test" / "images", 0)
    write_images(tmp_path / "training" / "images", training_seed, count=2)
    path = write_experiment(
        tmp_path, "dual-task", images, training_images="training/images", test_blocks=1
    )
    assert_names_identify_pixels(path)


@pytest.mark.slow
@pytest.mark.parametrize("paradigm", sorted(set(PARADIGMS) - {"shape-jnd"}))
def test_names_identify_pixels_in_each_paradigm(tmp_path, paradigm):
    assert_names_identify_pixels(
        write_experiment(tmp_path, paradigm, write_images(tmp_path / "images", 0))
    )


def test_names_without_a_collision_are_unqualified(tmp_path):
    images = write_images(tmp_path / "first" / "images", 0)
    write_images(tmp_path / "copy" / "images", 0)
    write_images(tmp_path / "pieces", 1)
    tests = [
        {"name": "copy", "probes": "copy/images"},
        {"name": "pieces", "probes": "pieces", "probe_scale": 0.5},
    ]
    names = assert_names_identify_pixels(make_abx(tmp_path, images, tests))
    assert set(names) == {
        f"{directory}/{label}/{number}.png"
        for directory in ("images", "pieces")
        for label in ("cat", "dog")
        for number in range(6)
    }


def test_axes_that_share_a_name_are_refused(tmp_path):
    with pytest.raises(gl.GlancelabError, match=r"design\.axes"):
        write_experiment(tmp_path, "category-learning", axes=[40.0, 40.00001])
