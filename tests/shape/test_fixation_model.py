import numpy as np
import pandas as pd
import pytest
from command_line import run_json_command
from samples import save_image
from shape_samples import CROSS

from glancelab.shape import Viewer
from glancelab.shape.fixations import compute_entropies


def test_the_global_priority_equals_the_entropy_that_a_fixation_removes(rng):
    viewer = Viewer.of(CROSS)
    posterior = viewer.update_posterior(viewer.make_prior(), 2 + 2j)
    assert compute_entropies(viewer.make_prior()) == pytest.approx(3)
    assert compute_entropies(posterior).min() < 0.6
    gains = viewer.compute_priority("global", posterior)
    for position in rng.choice(viewer.candidates.ravel(), 10):
        updated = viewer.update_posterior(posterior, position)
        expected = np.sum(compute_entropies(posterior) - compute_entropies(updated))
        assert gains[viewer.find_grid_indices(position)] == pytest.approx(expected, rel=2e-3)


def test_strategy_and_slope_are_recovered_from_recorded_fixations(tmp_path):
    viewer = Viewer.of(CROSS)
    mask_path = save_image(tmp_path / "a.png", CROSS)
    pixels = viewer.centre + viewer.scale * viewer.plan_fixations("global", 5)
    pd.DataFrame({"x": pixels.real, "y": pixels.imag}).to_csv(tmp_path / "a.csv", index=False)
    options = ["--recorded", tmp_path / "a.csv", "--report", tmp_path / "a.html"]
    tables = run_json_command("fixations", mask_path, *options)["tables"]
    areas = {row["strategy"]: row["area"] for row in tables["strategies"]}
    assert areas["global"] == max(areas.values()) > 0.99
    assert areas["random"] == 0.5
    assert tables["fit"][0]["slope"] == pytest.approx(0.1, rel=0.15)
    assert viewer.fit_slope([viewer.plan_fixations("random", 5)])[0] > 0.1
