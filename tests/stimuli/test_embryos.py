import io

import numpy as np
import pytest
import trimesh

import glancelab as gl
from glancelab.stimuli.embryos import _rasterize_faces
from glancelab.stimuli.growth import grow_mesh


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_growth_keeps_the_mesh_closed(seed):
    mesh = grow_mesh(40, np.random.default_rng(seed))
    solid = mesh.to_trimesh()
    assert solid.is_volume
    assert solid.euler_number == 2
    assert len(mesh.faces) == 2 * len(mesh.vertices) - 4
    assert np.median(np.sum(mesh.normals * solid.vertex_normals, axis=1)) > 0.98


def test_mesh_distance_increases_with_distance_in_the_family_tree():
    kind = gl.stimulus_kind("embryos", classes=4)

    def measure_distance(first, second):
        pairs = [
            (kind.make_individual(first, 0, seed), kind.make_individual(second, 1, seed))
            for seed in range(3)
        ]
        return np.mean([np.linalg.norm(a.vertices - b.vertices, axis=1).mean() for a, b in pairs])

    assert 2 * measure_distance("A", "A") < measure_distance("A", "B") < measure_distance("A", "C")


@pytest.mark.parametrize("suffix", ["obj", "stl"])
def test_one_seed_gives_one_embryo_and_its_mesh(suffix):
    settings = {
        "mesh": suffix,
        "background": "camouflage",
        "texture": "mottled",
        "pose": 30,
        "cycles": 10,
    }
    first, repeated, other = (
        gl.stimulus_kind("embryos", **settings).draw_stimulus("B", 2, seed) for seed in (1, 1, 2)
    )
    assert np.array_equal(first.pixels, repeated.pixels)
    assert not np.array_equal(first.pixels, other.pixels)
    assert trimesh.load(io.BytesIO(first.files[f".{suffix}"]), suffix).is_volume


def test_a_sphere_is_drawn_as_its_near_side():
    sphere = trimesh.creation.icosphere(4)
    image = np.zeros((64, 64))
    depth = np.full((64, 64), -np.inf)
    _rasterize_faces(
        np.array(sphere.vertices) * (30, -30, 1) + (32, 32, 0),
        np.array(sphere.faces),
        np.array(sphere.vertices[:, 2]),
        depth,
        image,
    )
    y, x = (np.indices(image.shape) - 32) / 30
    assert np.abs(image - np.sqrt(np.maximum(1 - x**2 - y**2, 0))).mean() < 0.003


@pytest.mark.parametrize("setting", [{"cycles": 10**6}, {"pixels": 10**5}])
def test_settings_beyond_their_limits_are_rejected(setting):
    with pytest.raises(gl.GlancelabError, match="less than or equal"):
        gl.stimulus_kind("embryos", **setting)


@pytest.mark.slow
def test_informative_fragments_classify_and_controls_do_not():
    result = gl.reproduce("fragments", quick=True, settings={"fragments.candidates": 100})
    scores = {row.measure.partition(": ")[2]: row.measured for row in result.rows}
    assert scores["informative fragments"] > 0.85
    assert scores["control fragments"] < 0.7
    assert "model observer" in result.make_page().render_html()
