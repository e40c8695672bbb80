"""Models that answer a trial table, and their training regimes in `compare`."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import run_command, run_json_command
from designs import write_experiment
from samples import write_gratings
from sklearn.base import BaseEstimator, ClassifierMixin

import glancelab as gl
from glancelab.analysis import contexts

pytestmark = pytest.mark.filterwarnings("ignore::glancelab.errors.GlancelabWarning")


def make_people(directory, observer_count=3):
    """Return trials on every image below `directory`, with a quarter of the answers wrong."""
    paths = sorted(directory.glob("*/*.png"))
    table = pd.DataFrame(
        {
            "observer": f"p{number}",
            "stimulus": path.relative_to(directory).as_posix(),
            "truth": path.parent.name,
        }
        for number in range(observer_count)
        for path in paths
    )
    is_wrong = np.random.default_rng(0).random(len(table)) < 0.25
    foils = np.roll(table["truth"], len(paths) // 2)
    return table.assign(response=table["truth"].mask(is_wrong, foils))


class TrainingRecorder(ClassifierMixin, BaseEstimator):
    """Records the training and test files of each fold, with the training labels."""

    folds = []  # noqa: RUF012

    def fit(self, X, y):
        self.labels_ = dict(zip(X, y, strict=True))
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        self.folds.append((self.labels_, list(X)))
        return np.repeat(self.classes_[0], len(X))


def record_folds(people, directory):
    TrainingRecorder.folds.clear()
    gl.run(people, TrainingRecorder(), stimuli=directory)
    return TrainingRecorder.folds


def test_compare_takes_the_output_of_run_as_it_is(tmp_path, image_directory):
    people_path = tmp_path / "people.csv"
    make_people(image_directory).rename(columns={"stimulus": "shown"}).to_csv(people_path, sep=";")
    next(image_directory.glob("*/0.png")).unlink()
    options = ["--stimuli", image_directory, "--column", "stimulus=shown", "-o", tmp_path / "m.csv"]
    summary = run_json_command("run", people_path, "--observer", "spectrum", *options)
    assert (summary["rows"], summary["missing_trials"], summary["accuracy"]) == (23, 3, 1)
    analysis = gl.compare(
        [people_path, tmp_path / "m.csv"], columns={"stimulus": "shown"}, draws=100
    )
    row = analysis["error consistency"].iloc[1]
    assert (row["regime"], row["n_shared"]) == ("cross-fitted on the stimuli", 23)


def test_copies_and_versions_of_a_photograph_are_in_one_fold(image_directory):
    first_class = sorted(image_directory.iterdir())[0]
    shutil.copy(first_class / "0.png", first_class / "copy.png")
    people = make_people(image_directory)
    people["source_image"] = people["stimulus"].str.replace("2.png", "1.png")
    folds = record_folds(people, image_directory)
    assert sorted(path for _, test in folds for path in test) == sorted(
        map(str, image_directory.glob("*/*.png"))
    )
    for labels, test in folds:
        assert labels.keys().isdisjoint(test)
        for first, second in (("0.png", "copy.png"), ("1.png", "2.png")):
            assert (str(first_class / first) in labels) == (str(first_class / second) in labels)


def test_cue_conflict_images_of_one_shape_are_in_one_fold(image_directory):
    for path in list(image_directory.glob("*/*.png")):
        number = int(path.stem)
        path.rename(path.with_name(f"shape{number // 2}-texture{number}.png"))
    people = make_people(image_directory)
    people["texture"] = people["truth"].iloc[0]
    for labels, test in record_folds(people, image_directory):
        assert {path.rpartition("-")[0] for path in labels}.isdisjoint(
            path.rpartition("-")[0] for path in test
        )
    answers = gl.run(people, "spectrum", stimuli=image_directory)
    assert gl.compare([people, answers], draws=100)["shape bias"]["shape_bias"].iloc[-1] == 1


def test_go_is_learned_separately_in_each_condition(image_directory):
    people = make_people(image_directory)
    classes = people["truth"].unique()
    is_even = people["stimulus"].map(lambda name: int(Path(name).stem) % 2 == 0)
    people["condition"] = np.where(is_even, classes[0], classes[1])
    responses = np.where(people["truth"] == people["condition"], "go", "no-go")
    people = people.assign(truth=responses, response=responses)
    folds = record_folds(people, image_directory)
    assert sum(len(test) for _, test in folds) == 24
    for labels, test in folds:
        assert len({int(Path(path).stem) % 2 for path in (*labels, *test)}) == 1
    subset = gl.run(people, "spectrum", stimuli=image_directory, where={"Condition": classes[0]})
    assert set(subset["condition"]) == {classes[0]}


def test_a_fitted_model_answers_yes_or_no_and_skips_its_training_images(tmp_path, image_directory):
    training = write_gratings(tmp_path / "training", 4, seed=3)
    target = sorted(image_directory.iterdir())[0].name
    shutil.copy(image_directory / target / "0.png", training / target / "seen.png")
    gl.learn(training, tmp_path / "m.glance", "spectrum")
    people = make_people(image_directory)
    responses = np.where(people["truth"] == target, "yes", "no")
    people = people.assign(truth=responses, response=responses)
    with pytest.raises(gl.GlancelabError, match="no class for the choices"):
        gl.run(people, tmp_path / "m.glance", stimuli=image_directory)
    for model, train in ((tmp_path / "m.glance", None), ("spectrum", training)):
        answers = gl.run(
            people, model, stimuli=image_directory, train=train, classes={"yes": target}
        )
        assert len(answers) == 23 and answers["correct"].all()
        assert set(answers["regime"]) == {"trained on other images"}


def test_a_model_chooses_among_each_trials_own_choices(image_directory):
    people = make_people(image_directory)
    people["choices"] = [
        "|".join(sorted({truth, foil}))
        for truth, foil in zip(people["truth"], np.roll(people["truth"], 8), strict=True)
    ]
    answers = gl.run(people, TrainingRecorder(), stimuli=image_directory)
    assert all(row.response in row.choices.split("|") for row in answers.itertuples())


@pytest.mark.slow
def test_a_network_with_a_mapping_answers_tables_and_experiments_zero_shot(
    tmp_path, image_directory
):
    torch = pytest.importorskip("torch")
    from tiny_networks import to_tensor

    people = make_people(image_directory)
    classes = sorted(people["truth"].unique())
    pd.DataFrame({"category": classes, "index": range(3)}).to_csv(tmp_path / "m.csv", index=False)
    module = torch.nn.Sequential(
        torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Linear(3, 3)
    )
    module[2].bias.data = torch.tensor([0.0, 9.0, 0.0])
    model = gl.from_torch(module, to_tensor, mapping=tmp_path / "m.csv")
    experiment = write_experiment(tmp_path, "masked-choice", image_directory)
    answers = gl.run(people, model, stimuli=image_directory)
    assert set(answers["response"]) == {classes[1]}
    assert {*answers["regime"], *gl.run(experiment, model)["regime"]} == {"zero-shot"}
    responses = np.where(people["truth"] == classes[1], "go", "no-go")
    detection = people.assign(truth=responses, response=responses)
    answers = gl.run(detection, model, stimuli=image_directory, classes={"go": classes[1]})
    assert set(answers["response"]) == {"go"}
    features = gl.run(people, gl.from_torch(module, to_tensor), stimuli=image_directory)
    assert set(features["regime"]) == {"cross-fitted on the stimuli"}


def make_model_trials(people, name, regime):
    answers = people[people["observer"] == "p0"]
    return answers.assign(observer=name, observer_kind="model", regime=regime)


def test_every_model_row_has_its_regime_and_unresolved_differences_are_stated(image_directory):
    people = make_people(image_directory)
    regimes = {"a": "zero-shot", "b": "cross-fitted on the stimuli"}
    models = [make_model_trials(people, name, regime) for name, regime in regimes.items()]
    analysis = gl.compare([people, *models], draws=100)
    for table, column in (("error consistency", "observer"), ("accuracy", "group")):
        assert analysis[table].set_index(column)["regime"].to_dict() == {"people": ""} | regimes
    notes = " ".join(analysis.notes)
    assert "training regimes differ" in notes and "a against b" in notes


def test_numeric_and_boolean_scores_can_be_compared(image_directory):
    people = gl.read_trials(make_people(image_directory))
    model = make_model_trials(people, "a", "zero-shot")
    people["correct"] = people["correct"].astype(float)
    assert gl.compare([people, model], draws=100)["pairs"]["kappa"].iloc[0] == 1


def test_one_name_under_two_regimes_is_never_pooled(image_directory):
    people = make_people(image_directory)
    zero_shot = make_model_trials(people, "net", "zero-shot")
    cross_fitted = make_model_trials(people, "net", "cross-fitted on the stimuli")
    cross_fitted["response"] = cross_fitted["truth"]
    for models in ([zero_shot, cross_fitted], [pd.concat([zero_shot, cross_fitted])]):
        table = gl.compare([people, *models], draws=100)["accuracy"]
        assert sorted(table["regime"]) == ["", "cross-fitted on the stimuli", "zero-shot"]


def test_compare_computes_each_confusion_table_once(image_directory, monkeypatch):
    people = make_people(image_directory)
    people.loc[people["stimulus"].str.endswith("0.png"), ["truth", "response"]] = "fourth"
    observers = []

    def record_confusion(trials):
        observers.append(tuple(trials["observer"].unique()))
        return gl.analysis.confusion(trials)

    monkeypatch.setattr(contexts, "confusion", record_confusion)
    analysis = gl.compare([people, make_model_trials(people, "a", "zero-shot")], draws=100)
    assert {"confusion similarity", "confusion: a"} <= set(analysis.tables)
    assert sorted(observers) == [("a",), ("p0",), ("p0", "p1", "p2"), ("p1",), ("p2",)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "--stimuli"),
        (["--stimuli", "absent"], "not a directory"),
        (["--stimuli", "gratings", "--where", "truth=cow"], "cow"),
        (["--stimuli", "gratings", "--classes", "cow=a"], "cow"),
        (["--stimuli", "gratings", "--column", "stimulus=observer"], "No image"),
        (["--stimuli", "gratings", "--cross-fit", "--train", "gratings"], "not both"),
        (["--stimuli", "gratings", "-o", "people.csv"], "also uses it"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, image_directory, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    make_people(image_directory).to_csv("people.csv", index=False)
    result = run_command("run", "people.csv", "--observer", "spectrum", "-o", "m.csv", *options)
    assert result.exit_code == 2 and message in result.stderr
    assert len(result.stderr.splitlines()) == 1 and not Path("m.csv").exists()
