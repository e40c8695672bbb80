"""Lists, crossed factors and staircases in `[[conditions]]`."""

import numpy as np
import pytest
from designs import write_experiment

import glancelab as gl
from glancelab.errors import GlancelabError
from glancelab.experiments import read_experiment
from glancelab.experiments.conditions import Condition
from glancelab.observers.simulated import iterate_planned_trials
from glancelab.stimuli.degradations import Degradation

CROSSED = {"name": "noisy", "noise": [0.4, 0.1, 0.2], "upside_down": [False, True]}


def write_design(directory, images, conditions, paradigm="masked-choice", **settings):
    if paradigm == "masked-choice":
        settings = {"durations_ms": 100} | settings
    return write_experiment(directory, paradigm, images, conditions=conditions, **settings)


def simulate_test_trials(path, **settings):
    return gl.run(path, "simulated", settings=settings).query("phase == 'test'")


def test_a_condition_has_every_degradation():
    assert Degradation.model_fields.keys() <= Condition.model_fields.keys()


def test_each_image_is_in_each_crossed_cell_once_per_round(tmp_path, image_directory):
    trials = simulate_test_trials(write_design(tmp_path, image_directory, [CROSSED]), people=6)
    counts = trials.groupby(["source_image", "condition", "level"]).size().unstack("source_image")
    assert counts.index.tolist() == [
        (f"noisy, upside_down={value}", level)
        for value in ("false", "true")
        for level in (0.1, 0.2, 0.4)
    ]
    assert counts.eq(1).all(axis=None)
    assert trials["varies"].eq("noise").all()
    assert trials["noise"].equals(trials["level"])


def test_a_cell_has_the_pixels_of_the_condition_with_its_values(tmp_path, image_directory):
    paradigm = read_experiment(write_design(tmp_path, image_directory, [CROSSED]))
    for trial in list(iterate_planned_trials(paradigm))[4:10]:
        [drawing] = trial.get_drawings(("target",))
        condition = Condition(noise=trial.values["level"], upside_down=trial.values["upside_down"])
        row = paradigm.photos.names.index(drawing.source)
        expected, _ = paradigm.photos.make_drawing(row, condition).render_pixels()
        np.testing.assert_array_equal(drawing.render_pixels()[0], expected)


def test_the_longest_list_fills_level_unless_varies_names_another():
    factors = {"name": "a", "contrast": [0.5, 1], "noise": [0.1, 0.2, 0.3]}
    cell = Condition(**factors).list_cells()[0]
    assert (cell.name, cell.level) == ("a, contrast=0.5", 0.1)
    cell = Condition(**factors, varies="contrast").list_cells()[0]
    assert (cell.name, cell.level) == ("a, noise=0.1", 0.5)


def test_a_factor_may_vary_between_people(tmp_path, image_directory):
    path = write_design(tmp_path, image_directory, [CROSSED], between_people="upside_down")
    counts = simulate_test_trials(path).groupby("observer")[["upside_down", "level"]].nunique()
    assert counts.drop_duplicates().to_numpy().tolist() == [[1, 3]]


def test_each_condition_has_its_own_staircase(tmp_path, image_directory):
    variables = ["contrast", "noise", "phase_coherence", "low_pass", "high_pass"]
    conditions = [
        {"name": name, "staircase": {"varies": name, "max_trials": 3 + index}}
        for index, name in enumerate(variables)
    ]
    path = write_design(tmp_path, image_directory, [*conditions, {"name": "fixed"}])
    trials = simulate_test_trials(path, people=1)
    assert trials["condition"].eq("fixed").sum() == trials["staircase"].isna().sum() > 0
    for index, name in enumerate(variables):
        rows = trials[trials["staircase"] == name]
        assert len(rows) == 3 + index
        assert rows["stimulus"].tolist() == [
            f"{row.source_image} {name}={row.level}" for row in rows.itertuples()
        ]


def test_abx_has_levels_and_staircases(tmp_path, image_directory):
    staircase = {"varies": "contrast", "method": "quest+", "max_trials": 5}
    conditions = [{"name": "noisy", "noise": [0.1, 0.2]}, {"name": "faint", "staircase": staircase}]
    trials = simulate_test_trials(write_design(tmp_path, image_directory, conditions, "abx"))
    assert set(trials.query("condition == 'noisy'")["level"]) == {0.1, 0.2}
    assert set(trials.query("condition == 'faint'").groupby("observer").size()) == {5}


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("noise", [0, 0.3, 5]),
        ("contrast", [1, 0.3, 0]),
        ("high_pass", [0.01, 0.3, 20]),
    ],
)
def test_simulated_accuracy_follows_the_level(tmp_path, image_directory, name, levels):
    path = write_design(tmp_path, image_directory, [{name: levels}])
    settings = {"people": 90, f"thresholds.{name}": 0.3, "person_spread": 0, "image_spread": 0}
    trials = simulate_test_trials(path, **settings)
    accuracies = trials.groupby("level")["correct"].mean()[levels].tolist()
    assert accuracies == pytest.approx([0.98, 0.74, 0.5], abs=0.09)
    assert trials["true_threshold"].unique() == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ({"noise": []}, r"conditions\[1\].noise: a list needs one or more distinct values"),
        ({"noise": [0.1, 0.1]}, "distinct values; got"),
        ({"noise": [0.1, -1]}, r"conditions\[1\].noise\[2\].*-1"),
        ({"noise": 0.1, "varies": "noise"}, "needs a list of values for noise"),
        ({"noise": [0.1, 0.2], "staircase": {"varies": "noise"}}, "both a list and a staircase"),
        ({"staircase": {"varies": "negative"}}, "staircase.varies"),
        ({"staircase": {"varies": "phase_coherence", "max_level": 2}}, "at most 1"),
        ({"low_pass": list(range(1, 41)), "high_pass": list(range(1, 41))}, "1,600 cells"),
    ],
)
def test_an_invalid_condition_is_refused(tmp_path, image_directory, condition, message):
    with pytest.raises(GlancelabError, match=message):
        write_design(tmp_path, image_directory, [condition])


def test_a_paradigm_refuses_a_staircase_that_it_cannot_run(tmp_path, image_directory):
    with pytest.raises(GlancelabError, match="staircase on duration_ms, but abx can adapt"):
        write_design(tmp_path, image_directory, [{"staircase": {}}], "abx")
