"""The designs of the built-in paradigms, and the validation of their files."""

from collections import Counter
from typing import get_args

import pytest
from designs import write_experiment
from samples import write_gratings

import glancelab as gl
from glancelab.experiments import read_experiment
from glancelab.experiments.paradigms.dual_task.design import Variant
from glancelab.experiments.registry import PARADIGMS, get_paradigm_class
from glancelab.experiments.runs import Run
from glancelab.experiments.settings import Experiment
from glancelab.experiments.trials import Answer, Trial, count_frames
from glancelab.observers.simulated import SimulatedObserver, Simulation, iterate_planned_trials

pytestmark = pytest.mark.filterwarnings("ignore::glancelab.errors.GlancelabWarning")


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return write_gratings(tmp_path_factory.mktemp("images") / "gratings", 40)


def simulate_test_trials(path, **settings):
    trials = gl.run(path, "simulated", settings=settings)
    return trials[(trials["phase"] == "test") & (trials["task"] != "score")]


@pytest.mark.parametrize("preset", ["short", "published"])
@pytest.mark.parametrize("paradigm", PARADIGMS)
@pytest.mark.slow
def test_every_paradigm_runs_reproducibly(tmp_path, images, paradigm, preset):
    path = write_experiment(tmp_path, paradigm, images, preset=preset)
    trials = simulate_test_trials(path, people=1)
    assert len(trials) >= 6
    assert trials["response"].notna().all()
    assert trials.equals(simulate_test_trials(path, people=1))


@pytest.mark.parametrize(
    "schema", [Experiment, Simulation, *(get_paradigm_class(name).Design for name in PARADIGMS)]
)
def test_every_setting_has_a_description(schema):
    document = schema.model_json_schema()
    tables = [document, *document.get("$defs", {}).values()]
    fields = [field for table in tables for field in table["properties"].items()]
    assert [key for key, field in fields if not field.get("description")] == []


@pytest.mark.parametrize(
    ("hertz", "expected"),
    [(60, [2, 2, 3, 4, 5, 6]), (75, [2, 3, 4, 5, 6, 8]), (144, [4, 6, 8, 10, 12, 15])],
)
def test_durations_round_to_the_nearest_frame(hertz, expected):
    assert [count_frames(duration, hertz) for duration in (27, 40, 53, 67, 80, 107)] == expected


def test_half_frames_round_up_and_no_duration_rounds_to_zero():
    assert count_frames(300, 75) == 23
    assert count_frames(1, 60) == 1


def test_durations_with_equal_frame_counts_give_a_warning(tmp_path, images):
    with pytest.warns(gl.GlancelabWarning, match="62 and 69 ms all last 4 frames"):
        write_experiment(tmp_path, "masked-choice", images, preset="published")


def test_masked_choice_is_counterbalanced(tmp_path, images):
    conditions = [{"name": "intact"}, {"name": "noisy", "noise": 0.1}]
    path = write_experiment(
        tmp_path, "masked-choice", images, images_a_class=12, conditions=conditions
    )
    trials = simulate_test_trials(path, people=6)
    assert set(trials.value_counts(["observer", "source_image"])) == {1}
    assert set(trials.value_counts(["source_image", "condition", "duration_ms"])) == {1}
    assert set(trials.value_counts(["observer", "truth", "condition", "duration_ms"])) == {2}
    assert set(trials.value_counts(["observer", "truth", "choices"])) == {6}


def test_the_published_gist_design_balances_images_over_durations(tmp_path, images):
    trials = simulate_test_trials(
        write_experiment(tmp_path, "gist", images, preset="published"), people=22
    )
    assert len(trials) == 1980
    assert set(trials.value_counts(["observer", "source_image"])) == {1}
    assert set(trials.value_counts(["source_image", "duration_ms"])) == {3, 4}


@pytest.mark.parametrize("paradigm", ["masked-choice", "gist"])
def test_a_voided_trial_is_replaced_by_an_unused_image_in_its_cell(tmp_path, images, paradigm):
    design = read_experiment(write_experiment(tmp_path, paradigm, images))
    run = Run(design, 0, 0)
    observer = SimulatedObserver(design, Simulation(), 0)
    rows = []
    while not run.is_finished:
        is_voided = isinstance(run.step, Trial) and run.step.values["trial"] in (6, 7)
        answer = Answer(void_reason="left") if is_voided else observer.answer_step(run.step)
        rows += run.make_rows(answer)
        run.submit_answer(answer)
    assert len({row["source_image"] for row in rows}) == len(rows)
    expected = [trial.values["duration_ms"] for trial in iterate_planned_trials(design)][
        : len(rows) - 2
    ]
    assert Counter(row["duration_ms"] for row in rows if not row["voided"]) == Counter(expected)


@pytest.mark.parametrize("variant", get_args(Variant))
@pytest.mark.slow
def test_dual_task_variants_are_balanced_and_masked_in_order(tmp_path, images, variant):
    path = write_experiment(
        tmp_path, "dual-task", images, variant=variant, trials_a_block=16, test_blocks=3
    )
    trials = gl.run(path, "simulated", settings={"people": 1, "threshold": 15})
    peripheral = trials[trials["task"] == "peripheral"]
    test = peripheral[peripheral["phase"] == "test"]
    assert set(test.value_counts(["block", "truth"])) == {8}
    condition_counts = {"alternating": 2, "two-images": 2, "four-discs": 2, "letter-rotations": 3}
    expected_count = condition_counts.get(variant, 1)
    assert set(test.groupby("attention")["condition"].nunique()) == {expected_count}
    assert test["duration_ms"].max() < 160
    if "letter" not in variant and "disc" not in variant:
        training = peripheral[peripheral["phase"] == "training"]
        training_images = set(training["source_image"].str.split("|").explode())
        assert training_images.isdisjoint(test["source_image"].str.split("|").explode())
    for trial in iterate_planned_trials(read_experiment(path)):
        layers = {layer.name: layer for layer in trial.layers}
        assert sum(layers["mask 0"].start) <= sum(layers["letter masks"].start) + 1e-6
    assert all(drawing.render_pixels()[0].any() for drawing in trial.get_drawings())


@pytest.mark.parametrize(
    ("experiment", "trial_count", "day_count"), [(1, 512, 1), (2, 800, 2), (3, 800, 2)]
)
def test_published_category_learning_designs_test_untrained_angles(
    tmp_path, experiment, trial_count, day_count
):
    path = write_experiment(
        tmp_path, "category-learning", preset="published", experiment=experiment
    )
    table = gl.run(path, "simulated", settings={"people": 1})
    assert len(table) == trial_count
    assert table["session"].max() == day_count
    assert table.value_counts(["block", "truth"]).nunique() == 1
    max_trained_offset = 45 if experiment == 1 else 75
    for trial in list(iterate_planned_trials(read_experiment(path)))[::7]:
        _, columns = trial.get_drawings()[0].render_pixels()
        axis_offset = abs((columns["angle"] - trial.values["axis"] + 90) % 180 - 90)
        is_untrained = trial.values["condition"] in ("wedge", "rotated", "both")
        assert (axis_offset > max_trained_offset) == is_untrained


def test_abx_probes_are_never_samples_or_training_images(tmp_path, images):
    table = gl.run(write_experiment(tmp_path, "abx", images), "simulated", settings={"people": 2})
    test = table[table["phase"] == "test"]
    shown = test[["source_image", "left", "right"]]
    assert set(shown.nunique(axis=1)) == {3}
    assert set(test["truth"].value_counts()) == {16}
    assert set(shown.to_numpy().flat).isdisjoint(
        table.loc[table["phase"] == "training", "stimulus"]
    )


@pytest.mark.parametrize(
    ("old_text", "new_text", "message"),
    [
        (
            "cross_ms = 500.0",
            "cros_ms = 500",
            r"key in \[design\] 'cros_ms'. Did you mean 'cross_ms'",
        ),
        ("choices = 2", "choices = 1", "design.choices = 1 is not valid"),
        ("choices = 2", "choices = 9", "design.choices: the images have only 3"),
        ("# noise = 0.1", "noise = -1", r"conditions\[1\].noise = -1"),
        ('calibration = "none"', 'calibration = "monitor"', "display: .* needs width_cm"),
        ("format = 1", "format = 2", "newer format"),
        ("seed = 0", "seed = ", "not valid TOML.*line"),
        ("gratings", "missing", "no such directory"),
    ],
)
def test_an_invalid_file_gives_an_error_that_names_the_key(
    tmp_path, images, old_text, new_text, message
):
    path = write_experiment(tmp_path, "masked-choice", images)
    path.write_text(path.read_text().replace(old_text, new_text))
    with pytest.raises(gl.GlancelabError, match=message):
        read_experiment(path)


def test_commented_lines_work_once_uncommented(tmp_path, images):
    path = write_experiment(tmp_path, "masked-choice", images)
    lines = path.read_text().splitlines()
    start = lines.index("# [design.staircase]")
    end = lines.index("", start)
    lines[start:end] = [line.removeprefix("# ") for line in lines[start:end]]
    path.write_text("\n".join(lines))
    assert simulate_test_trials(path, people=1)["level"].nunique() > 3


def test_an_existing_experiment_file_is_not_replaced(tmp_path, images):
    write_experiment(tmp_path, "masked-choice", images)
    with pytest.raises(gl.GlancelabError, match="already exists"):
        write_experiment(tmp_path, "masked-choice", images)
