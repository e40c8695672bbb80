import numpy as np
import pytest
from command_line import run_json_command
from samples import SMALL, save_image, write_gratings
from sklearn.metrics import roc_auc_score

import glancelab as gl
from glancelab.models.fisher import FisherModel
from glancelab.stats.roc import compute_roc


@pytest.fixture
def background_directory(tmp_path, rng):
    for number in range(12):
        save_image(
            tmp_path / "background_directory" / f"{number}.png",
            rng.integers(0, 256, (64, 64), np.uint8),
        )
    return tmp_path / "background_directory"


@pytest.mark.parametrize(
    "name", ["words", "themes", "hmax", "constellation", "detector", "fragments"]
)
def test_each_model_detects_a_class_against_the_background(
    image_directory, background_directory, tmp_path, name
):
    evaluation = gl.evaluate(
        image_directory,
        name,
        background=background_directory,
        train=[2, 4],
        repeats=1,
        settings=SMALL[name],
    )
    assert evaluation.results[-1].accuracy > 0.85
    trials = evaluation.trials.query("train == 4")
    areas = [
        roc_auc_score(task_trials["truth"] != "background", task_trials["score"])
        for _, task_trials in trials.groupby("task")
    ]
    assert evaluation.results[-1].area == pytest.approx(np.mean(areas))


def test_a_learning_curve_encodes_each_image_once(
    image_directory, background_directory, monkeypatch
):
    encoded = []
    transform = FisherModel.transform

    def record_transform(model, records):
        encoded.extend(records)
        return transform(model, records)

    monkeypatch.setattr(FisherModel, "transform", record_transform)
    gl.evaluate(
        image_directory,
        background=background_directory,
        train=[1, 2, 4],
        repeats=1,
        settings=SMALL["fisher"],
    )
    assert len(encoded) == len(set(encoded)) == 24 + 12


def test_one_class_suffices_with_a_background(background_directory, tmp_path):
    single_class = tmp_path / "single"
    single_class.mkdir()
    (write_gratings(tmp_path / "all", 6) / "level").rename(single_class / "level")
    document = run_json_command(
        "evaluate",
        single_class,
        "--model",
        "spectrum",
        "--background",
        background_directory,
        "--report",
        tmp_path / "a.html",
    )
    assert document["results"][0]["categories"] == {"level": 1}
    assert gl.learn(
        single_class, None, "spectrum", background=background_directory
    ).classes_.tolist() == [
        "background",
        "level",
    ]
    with pytest.raises(gl.GlancelabError, match="not among the categories"):
        gl.evaluate(single_class, "spectrum", background=single_class)


def test_equal_error_accuracy_is_one_when_separated_and_half_when_tied():
    truth = np.arange(10) < 4
    assert compute_roc(truth, 1.0 * truth).equal_error_accuracy == 1
    assert compute_roc(truth, np.zeros(10)).equal_error_accuracy == 0.5
