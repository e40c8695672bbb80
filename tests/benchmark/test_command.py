import subprocess
import sys

import pandas as pd
import pytest
from benchmark_samples import get_row, write_experiment
from command_line import run_command, run_json_command
from report_pages import read_captions
from samples import DATA, make_gratings

import glancelab as gl

KEYS = {"model", "layer", "dataset", "regime", "metric", "score", "interval", "ceiling"}


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    """Return the options of a data set with three conditions."""
    directory = tmp_path_factory.mktemp("experiment")
    trials = write_experiment(directory / "images", 9)
    trials["condition"] = "level " + (pd.factorize(trials["stimulus"])[0] % 3).astype(str)
    trials.to_csv(directory / "people.csv", index=False)
    return {"trials": directory / "people.csv", "stimuli": directory / "images", "draws": 100}


def list_flags(options):
    return [word for name, value in options.items() for word in (f"--{name}", value)]


class FailingModel:
    def fit(self, images, labels):
        raise RuntimeError("needs\ncolour")


def test_the_command_scores_a_users_own_trials(experiment):
    document = run_json_command("benchmark", "--model", "spectrum", *list_flags(experiment))
    rows = {row["metric"]: row for row in document["results"]}
    assert all(row.keys() >= KEYS for row in rows.values())
    assert len(rows) == 5
    assert rows["accuracy"]["score"] == 1
    assert rows["accuracy"]["regime"] == "cross-fitted on the stimuli"
    text = run_command("benchmark", "--model", "spectrum", *list_flags(experiment)).stdout
    assert "18 stimuli, 90 trials, 5 observers" in text and "cross-fitted" in text
    assert "rt=rt (in seconds)" in text


def test_a_failing_model_gets_its_reason_and_the_others_are_reported(experiment, tmp_path):
    models = {"<b>$a$": "spectrum", "failing": FailingModel()}
    with pytest.warns(gl.GlancelabWarning, match="failing has no score"):
        result = gl.benchmark(models, **experiment, report=tmp_path / "report.html")
    row = get_row(result, model="failing", metric="accuracy")
    assert (row["score"], row["reason"]) == (None, "RuntimeError: needs colour")
    assert set(result.figures) == {"custom_scores", "custom_conditions"}
    assert any("People:" in caption for caption in read_captions(tmp_path / "report.html"))
    for page in ((tmp_path / "report.html").read_text("utf-8"), result._repr_html_()):
        assert "No score. RuntimeError: needs colour" in page and ">no score</td>" in page
        assert "&lt;b&gt;" in page and "<b>" not in page


def test_a_report_is_written_when_no_model_has_a_score(experiment, tmp_path):
    with pytest.warns(gl.GlancelabWarning):
        result = gl.benchmark(FailingModel(), **experiment, report=tmp_path / "report.html")
    assert "needs colour" in repr(result)
    assert "No model has a score" in (tmp_path / "report.html").read_text("utf-8")


def test_missing_images_are_counted(experiment):
    trials = pd.read_csv(experiment["trials"]).replace("image000.png", "absent.png")
    result = gl.benchmark("spectrum", **experiment | {"trials": trials})
    assert result.data_sets[["stimuli", "missing_stimuli"]].iloc[0].tolist() == [17, 1]


def test_a_trained_model_is_used_as_it_is_unless_it_has_learned_the_stimuli(experiment, tmp_path):
    gl.make_model("spectrum").fit(*make_gratings(4, seed=5)).save(tmp_path / "other.glance")
    models = {
        "other": str(tmp_path / "other.glance"),
        "same": gl.make_model("spectrum").fit(*make_gratings(9)),
    }
    with pytest.warns(gl.GlancelabWarning, match="It was trained on"):
        result = gl.benchmark(models, **experiment)
    row = get_row(result, model="other", metric="accuracy")
    assert (row["regime"], row["score"]) == ("trained on other images", 1)
    assert get_row(result, model="same", metric="accuracy")["score"] is None


def test_a_trained_models_classes_match_in_any_letter_case(experiment):
    images, labels = make_gratings(4, seed=5)
    model = gl.make_model("spectrum").fit(images, [label.upper() for label in labels])
    assert get_row(gl.benchmark(model, **experiment), metric="accuracy")["score"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--dataset", "animal"], "Did you mean 'animals'"),
        (["--dataset", "model-vs-human/edge"], "local copy. Give --data"),
        (["--dataset", ","], "names no data set"),
        ([], "has none of the subdirectories geirhos2019, delorme2004"),
        (["--dataset", "edges"], "has no subdirectory geirhos2019"),
        (["--data", "absent"], "absent is not a directory. Give --data"),
        (["--trials", "people.csv"], "both --trials and --stimuli"),
        (["--readout", "svm"], "Choose from: ridge, prototype"),
        (["--draws", "0"], "--draws must be between"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, arguments, message):
    data = [] if "model-vs-human/edge" in arguments else ["--data", tmp_path]
    result = run_command("benchmark", "--model", "spectrum", *data, *arguments)
    assert result.exit_code == 2
    assert message in result.stderr and result.stderr.count("\n") == 1


def test_importing_the_package_does_not_replace_the_function():
    code = (
        "import glancelab as gl, glancelab.benchmark.datasets; print(type(vars(gl)['benchmark']))"
    )
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert process.returncode == 0 and "module" not in process.stdout


@pytest.mark.slow
def test_a_network_runs_each_image_once_for_all_layers_readouts_and_seeds(experiment, tmp_path):
    torch = pytest.importorskip("torch")
    pytest.importorskip("tiny_networks").save_checkpoint(tmp_path, "ResNetModel")
    image_counts = []

    def count_images(module, inputs):
        if type(module).__name__ == "ResNetEmbeddings":
            image_counts.append(len(inputs[0]))

    options = experiment | {"layers": "all", "settings": {"side": 32}}
    with torch.nn.modules.module.register_module_forward_pre_hook(count_images):
        result = gl.benchmark(str(tmp_path), **options)
        assert 18 <= sum(image_counts) < 36
        image_counts.clear()
        gl.benchmark(str(tmp_path), **options, readout="prototype", seed=1)
    assert not image_counts
    assert result.table["layer"].unique().tolist()[2:] == ["output", "best"]
    assert "custom_depth" in result.figures
    with pytest.raises(gl.GlancelabError, match="nonexistent"):
        gl.benchmark(str(tmp_path), **options | {"layers": "nonexistent"})


@pytest.mark.slow
def test_response_codes_are_not_used_as_text_prompts(experiment, tmp_path):
    tiny_networks = pytest.importorskip("tiny_networks")
    tiny_networks.save_checkpoint(tmp_path, "CLIPModel")
    tiny_networks.save_tokenizer(tmp_path)
    trials = pd.read_csv(experiment["trials"])

    def list_regimes(labels):
        renamed = trials.replace(dict(zip(trials["truth"].unique(), labels, strict=True)))
        options = experiment | {"trials": renamed, "settings": {"side": 32}}
        return gl.benchmark(str(tmp_path), **options).table["regime"].tolist()

    assert "zero-shot" in list_regimes(["cat", "dog"])
    assert set(list_regimes(["go", "no-go"])) == {"cross-fitted on the stimuli"}


@pytest.mark.slow
def test_a_cluster_gives_the_same_scores(experiment, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setenv("GLANCELAB_CACHE_GB", "0")
    expected = gl.benchmark("spectrum", **experiment)
    assert (
        gl.benchmark("spectrum", **experiment, cluster="local", jobs=1).results == expected.results
    )


@pytest.mark.slow
@pytest.mark.skipif(not (DATA / "people").is_dir(), reason="needs the published human data")
def test_by_default_the_data_sets_that_the_directory_lacks_are_named():
    result = gl.benchmark("spectrum", data=DATA / "people" / "mur2013", draws=100)
    assert result.data_sets["dataset"].tolist() == ["similarity"]
    assert "edges, silhouettes" in result.notes[0]
