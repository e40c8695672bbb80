import numpy as np
import pytest
from benchmark_samples import get_row, write_experiment
from command_line import run_json_command

import glancelab as gl


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    directory = tmp_path_factory.mktemp("experiment")
    trials = write_experiment(directory / "images", 9)
    trials["duration_ms"] = np.resize([30, 60], len(trials))
    trials.assign(masked=True).to_csv(directory / "people.csv", index=False)
    return {"trials": directory / "people.csv", "stimuli": directory / "images", "draws": 100}


def test_dynamic_observers_are_scored_beside_the_static_model(experiment, tmp_path):
    settings = {"gain": 1.0, "people": 200}
    report = tmp_path / "report.html"
    result = gl.benchmark("spectrum", dynamic=True, settings=settings, report=report, **experiment)
    assert get_row(result, model="spectrum", metric="accuracy")["score"] == 1
    tables = result.comparisons["custom"].tables
    simulated = tables["accuracy by condition"].query("group == 'dynamic spectrum'")["accuracy"]
    expected = get_row(result, model="dynamic spectrum", metric="accuracy")["score"]
    assert simulated.mean() == pytest.approx(expected, abs=0.03)
    assert simulated.is_monotonic_increasing
    models = set(tables["held-out log likelihood"]["model"])
    assert models == {"no model", "spectrum", "dynamic spectrum"}
    assert "custom: speed against accuracy" in report.read_text("utf-8")


@pytest.mark.slow
def test_an_observer_file_is_a_model(experiment, tmp_path):
    path = tmp_path / "pilot.glance"
    gl.fit_observer(experiment["trials"], experiment["stimuli"], "spectrum", path)
    flags = [word for name, value in experiment.items() for word in (f"--{name}", value)]
    document = run_json_command("benchmark", "--model", path, *flags, "--set", "people=10")
    assert {(row["model"], row["regime"]) for row in document["results"]} == {
        ("pilot", "fitted to people's responses")
    }
    assert "response time distribution" in document["comparisons"]["custom"]
