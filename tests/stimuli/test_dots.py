import numpy as np
import pandas as pd
import pytest
from scipy import ndimage
from skimage.measure import points_in_poly

import glancelab as gl
from glancelab.stimuli.raster import add_polygon


@pytest.mark.parametrize("seed", range(10))
def test_coverage_is_exact(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(2, 7, 9) * np.exp(2j * np.pi * np.arange(9) / 9)
    corners += complex(*rng.uniform(2, 8, 2))
    corners = np.round(corners) if seed % 2 else corners[::-1]
    image = np.zeros((10, 10), np.float32)
    add_polygon(image, corners.real.copy(), corners.imag.copy(), 1.0)
    y, x = (np.indices((400, 400)).reshape(2, -1) + 0.5) / 40
    inside = points_in_poly(np.c_[x, y], np.c_[corners.real, corners.imag])
    np.testing.assert_allclose(image, inside.reshape(10, 40, 10, 40).mean((1, 3)), atol=0.02)


def test_the_table_records_what_was_drawn(tmp_path):
    stimuli = gl.make_stimuli("dots", tmp_path / "a", count=5, settings={"angles": (1, 180)})
    for row in pd.read_csv(tmp_path / "a" / "stimuli.csv").itertuples():
        image = gl.read_image(tmp_path / "a" / row.image)
        assert image.sum() == pytest.approx(3 * np.pi * row.dot_radius**2, rel=0.01)
        first, middle, last = (
            complex(getattr(row, f"dot{i}_x"), getattr(row, f"dot{i}_y")) for i in (1, 2, 3)
        )
        y, x = ndimage.center_of_mass(image)
        assert abs(complex(x, y) - (first + middle + last) / 3) < 0.05
        offset = (2 * middle - first - last) / (last - first)
        is_moved = row.label in ("bisection", "both"), row.label in ("vernier", "both")
        assert np.abs([offset.real, offset.imag]) == pytest.approx(0.4 * np.array(is_moved))
        assert np.degrees(np.angle((last - first) * 1j)) % 360 == pytest.approx(row.angle)
    assert len(gl.read_image_set(stimuli)) == 20


def test_pixels_depend_on_the_seed_and_not_on_the_unit_of_length():
    def draw_pixels(seed, **settings):
        return gl.stimulus_kind("dots", **settings).draw_stimulus("both", 3, seed).pixels

    assert not np.array_equal(draw_pixels(0), draw_pixels(1))
    in_degrees = draw_pixels(0, pixels_per_degree=40, size=7, span=(0.5, 0.75))
    np.testing.assert_array_equal(in_degrees, draw_pixels(0, size=280))


def test_wedge_and_quadrant_confine_the_group():
    def sample_angles(**settings):
        kind = gl.stimulus_kind("dots", angles=(1, 180), wedge=(116, 145), size=48, **settings)
        return {kind.draw_stimulus("even", i).values["angle"] for i in range(300)}

    assert sample_angles(in_wedge=True) == set(range(116, 146))
    assert sample_angles().isdisjoint(range(116, 146))
    kind = gl.stimulus_kind("dots", quadrant="lower-left", disc=True, jaggedness=0.3)
    darkest = np.min([kind.draw_stimulus("both", i).pixels for i in range(50)], axis=0)
    assert darkest[:70].min() == darkest[:, 70:].min() == 255
    assert darkest.min() == 0


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"dot_radius": 0.35}, "overlap"),
        ({"shift": 0.7}, "overlap"),
        ({"span": 30}, "leave their disc"),
        ({"wander": 50}, "leave the image"),
        ({"disc_radius": 40, "quadrant": "upper-left"}, "leave its quadrant"),
        ({"size": 1e9}, "pixels across"),
        ({"in_wedge": True}, "no angle"),
        ({"jagedness": 0.1}, "Did you mean 'jaggedness'"),
    ],
)
def test_impossible_settings_are_refused(settings, cause):
    with pytest.raises(gl.GlancelabError, match=cause):
        gl.stimulus_kind("dots", **settings)


def test_patterns_from_a_spreadsheet_equal_those_from_a_mapping(tmp_path):
    (tmp_path / "a.csv").write_text("My dots\nLabel;X;Y\nbar;0;0\n\nbar;0;1,5\n")
    kinds = [
        gl.stimulus_kind("dot-patterns", patterns=patterns)
        for patterns in (str(tmp_path / "a.csv"), {"bar": [[0, 0], [0, 1.5]]})
    ]
    np.testing.assert_array_equal(*(kind.draw_stimulus("bar", 0).pixels for kind in kinds))


def test_nothing_is_replaced_or_written_elsewhere(tmp_path):
    (tmp_path / "mine.txt").write_text("keep")
    with pytest.raises(gl.GlancelabError, match="already exists"):
        gl.make_stimuli("dot-masks", tmp_path, count=1)
    with pytest.raises(gl.GlancelabError, match="cannot name a file"):
        gl.make_stimuli(
            "dot-patterns", tmp_path / "a", settings={"patterns": {"../b": [[0, 0], [0, 1]]}}
        )
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]
