import numpy as np
import pytest
from command_line import run_json_command
from samples import get_reference_path
from scipy.spatial import procrustes

import glancelab as gl
from glancelab.shape import distance_matrix, mean_shape, perturb, read_landmarks, shape_distance

SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1.0]])
LONG_TABLE = "specimen,landmark,x,y\n" + "".join(
    f"{name},{number},{x},{y}\n"
    for name, landmarks in (("a", SQUARE), ("b", SQUARE * (2, 1)))
    for number, (x, y) in enumerate(landmarks, 1)
)


def test_distances_match_scipy_and_the_mean_minimizes_them(rng):
    assert shape_distance(SQUARE, SQUARE * (2, 1)) == pytest.approx(np.arctan(1 / 3))
    shapes = rng.normal(size=(6, 2)) + rng.normal(0, 0.1, (5, 6, 2))
    expected = [[procrustes(a, b)[2] ** 0.5 for b in shapes] for a in shapes]
    np.testing.assert_allclose(distance_matrix(shapes, "full"), expected, atol=1e-7)
    assert shape_distance(shapes[0], 3 * shapes[0] @ [[0.6, 0.8], [-0.8, 0.6]] + 5) < 1e-12
    assert shape_distance(shapes[0], shapes[0] * (-1, 1)) > 0.1
    costs = [
        np.sum(distance_matrix([mean, *shapes], "full")[0] ** 2)
        for mean in (mean_shape(shapes), *shapes)
    ]
    assert np.argmin(costs) == 0


@pytest.mark.parametrize("change", ["jitter", "affine"])
@pytest.mark.parametrize("distance", [0, 0.003, 0.3])
def test_a_perturbation_has_the_requested_distance(rng, change, distance):
    shape = SQUARE + rng.normal(0, 0.1, (4, 2))
    perturbed = perturb(shape, distance, change, 4)
    assert shape_distance(shape, perturbed) == pytest.approx(distance, abs=1e-9)
    residual = np.linalg.lstsq(np.column_stack([shape, np.ones(4)]), perturbed)[1].sum()
    assert (residual < 1e-20) == (change == "affine" or distance == 0)


def test_long_wide_and_tps_files_give_the_same_landmarks(tmp_path):
    texts = {
        "long.csv": LONG_TABLE,
        "wide.csv": "ID;x1;y1;x2;y2;x3;y3;x4;y4\na;0;0;1;0;1;1;0;1\nb;0;0;2,0;0;2;1;0;1\n",
        "a.TPS": "LM=4\n0 0\n1 0\n1 1\n0 1\nID=a\n\nlm=4\n0 0\n2,0 0\n2 1\n0 1\nID=b\nSCALE=0,5\n",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
        assert [
            (specimen.name, specimen.landmarks.tolist())
            for specimen in read_landmarks(tmp_path / name)
        ] == [
            ("a", SQUARE.tolist()),
            ("b", (SQUARE * (2, 1)).tolist()),
        ]
    options = ["--jitter", 0.1, "-o", tmp_path / "out"]
    tables = run_json_command("shapes", tmp_path / "a.TPS", *options)["tables"]
    assert len(tables["jitter"]) == 8
    assert "0.32175" in (tmp_path / "out" / "distances.csv").read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LONG_TABLE.replace("b,3,2.0,1.0\n", ""), "b lacks landmark 3"),
        (LONG_TABLE.replace("b,3,2.0", "b,3,NA"), "b lacks landmark 3"),
        (LONG_TABLE.replace("b,3", "b,2"), "specimen b has landmark 2 twice"),
    ],
)
def test_errors_name_the_specimen(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(gl.GlancelabError, match=cause):
        gl.shapes(tmp_path / "a.csv")


def test_gorilla_and_trilobite_files_give_the_published_values():
    rows = gl.reproduce("shape-metrics", data=get_reference_path("landmarks"), quick=True).rows[:3]
    assert [round(row.measured, 8) for row in rows] == [row.published for row in rows]
    females = [
        specimen.landmarks
        for specimen in read_landmarks(get_reference_path("landmarks") / "gorillas.csv")[:30]
    ]
    variance_fractions = gl.shape.tangent_pca(females).variance_fractions
    assert (len(variance_fractions), round(variance_fractions[0], 3)) == (12, 0.348)
    specimens = read_landmarks(get_reference_path("landmarks") / "trilobite_cephala.tps")
    assert {(len(specimen.landmarks), *map(len, specimen.curves)) for specimen in specimens} == {
        (16, 12, 20, 20, 20)
    }
    assert (len(specimens), sum(specimen.scale is None for specimen in specimens)) == (300, 13)
