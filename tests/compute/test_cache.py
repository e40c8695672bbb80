"""The disk cache of tasks, the in-memory memo, and the limits on array sizes."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest
from command_line import run_json_command
from samples import SMALL, make_grating, make_gratings, save_image
from sklearn.dummy import DummyClassifier

import glancelab as gl
from glancelab.compute import cache, limits, memo
from glancelab.compute.tasks import run_tasks
from glancelab.models.spectrum import SpectrumModel


@dataclass
class FitLog:
    """The image names of each fit. The fit at `interrupt_index` raises `KeyboardInterrupt`."""

    training_sets: list[set[str]] = field(default_factory=list)
    interrupt_index: int | None = None


@pytest.fixture
def fit_log(monkeypatch):
    log = FitLog()
    original_fit = SpectrumModel.fit

    def fit(self, X, y):
        if len(log.training_sets) == log.interrupt_index:
            raise KeyboardInterrupt
        log.training_sets.append({image.name for image in X})
        return original_fit(self, X, y)

    monkeypatch.setattr(SpectrumModel, "fit", fit)
    return log


def run_cached_tasks(count):
    """Run `count` tasks whose results take about 1 kB each, and return the results' sizes."""
    return [len(result) for result in run_tasks(bytes, range(1000, 1000 + count), dependencies=())]


def test_grid_search_selects_without_the_test_images(image_directory, tmp_path, fit_log):
    report_path = tmp_path / "a.html"
    grid = {"cue": ["sky", "power"]}
    evaluation = gl.evaluate(
        image_directory, "spectrum", train=6, repeats=1, grid=grid, report=report_path
    )
    assert evaluation.sweeps[0].selected_points == [{"cue": "power"}]
    assert evaluation.models["spectrum"].cue == "power"
    assert [len(names) for names in fit_log.training_sets] == [12, 12, 18]
    assert fit_log.training_sets[0] < fit_log.training_sets[2]
    assert "chose cue=power" in report_path.read_text("utf-8")
    output = run_json_command(
        "evaluate", image_directory, "--model", "spectrum", "--grid", "cue=sky,power"
    )
    assert output["grid"][0]["chosen"][0] == {"cue": "power"}
    with pytest.raises(gl.GlancelabError, match="not valid"):
        gl.evaluate(image_directory, "spectrum", grid={"cue": ["sky", "sea"]})


def test_interrupted_sweep_resumes_without_repeating_fits(
    image_directory, evaluate_responses, spectrum_grid, fit_log, monkeypatch
):
    fit_log.interrupt_index = 9
    with pytest.raises(KeyboardInterrupt):
        evaluate_responses(image_directory, grid=spectrum_grid)
    fit_log.interrupt_index = None
    resumed = evaluate_responses(image_directory, grid=spectrum_grid)
    assert len(fit_log.training_sets) == 6 * 3 + 3
    monkeypatch.setenv("GLANCELAB_CACHE_GB", "0")
    assert evaluate_responses(image_directory, grid=spectrum_grid) == resumed
    assert len(fit_log.training_sets) == 2 * 21


def test_cache_key_covers_pixels_settings_seed_and_code(
    image_directory, evaluate_responses, fit_log, monkeypatch
):
    for _ in range(2):
        evaluate_responses(image_directory, repeats=1)
    assert len(fit_log.training_sets) == 1
    evaluate_responses(image_directory, repeats=1, seed=1)
    evaluate_responses(image_directory, repeats=1, settings={"cue": "power"})
    save_image(image_directory / "level" / "0.png", make_grating(0, 99))
    evaluate_responses(image_directory, repeats=1)
    monkeypatch.setattr(cache, "get_code_version", lambda: "9.9")
    evaluate_responses(image_directory, repeats=1)
    evaluate_responses(image_directory, DummyClassifier())
    assert len(fit_log.training_sets) == gl.cache_info()["entries"] == 5
    assert run_json_command("cache", "--clear")["entries"] == 0


def test_damaged_entry_is_recomputed_with_a_warning():
    expected = run_cached_tasks(3)
    next(Path(gl.cache_info()["directory"]).iterdir()).write_bytes(b"")
    with pytest.warns(gl.GlancelabWarning, match="damaged"):
        assert run_cached_tasks(3) == expected


def test_cache_stays_within_its_size_limit(monkeypatch):
    monkeypatch.setenv("GLANCELAB_CACHE_GB", "1e-5")
    assert run_cached_tasks(40) == list(range(1000, 1040))
    assert 5000 < gl.cache_info()["bytes"] <= 1e-5 * 2**30


def test_full_disk_warns_and_does_not_stop_the_run(monkeypatch):
    def raise_disk_full(self, data):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", raise_disk_full)
    with pytest.warns(gl.GlancelabWarning, match="No space left"):
        assert run_cached_tasks(50) == list(range(1000, 1050))


def test_cached_tasks_repeat_their_warnings(image_directory, evaluate_responses):
    save_image(image_directory / "level" / "blank.png", np.zeros((64, 64), np.uint8))
    settings = SMALL["fisher"] | {"sampler": "dog"}
    for _ in range(2):
        with pytest.warns(gl.GlancelabWarning, match="blank.png"):
            evaluate_responses(image_directory, "fisher", repeats=1, settings=settings)


def test_large_feature_matrix_is_memory_mapped(monkeypatch):
    images, labels = make_gratings(3)
    model = gl.make_model("spectrum").fit(images, labels)
    expected = model.transform(images)
    monkeypatch.setattr(limits, "IN_MEMORY_BYTES", 0)
    features = model.transform(images)
    assert isinstance(features.base, np.memmap)
    np.testing.assert_array_equal(features, expected)


def test_oversized_kernel_matrix_is_rejected_before_training(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ARRAY_BYTES", 100)
    monkeypatch.setattr(gl.models.ImageModel, "fit_features", None)
    with pytest.raises(gl.GlancelabError, match=r"classifier='?nearest-mean"):
        gl.make_model("fisher").fit(*make_gratings(3))


def test_memo_evicts_only_the_values_that_a_sweep_stopped_using(monkeypatch):
    monkeypatch.setattr(memo, "MEMO_BYTES", 10**6)
    monkeypatch.setattr(memo, "_memo", memo._Memo())
    call_count = 0

    def compute_value():
        nonlocal call_count
        call_count += 1
        return np.zeros(200_000, np.uint8)

    with memo.memoization_scope():
        for point in range(20):
            memo.evict_unused()
            for key in ("shared", point, point):
                memo.get_or_compute(key, compute_value)
    assert call_count == 21
