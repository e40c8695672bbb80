import pytest
from report_pages import read_captions

import glancelab as gl


def get_measurements(findings):
    return {row.measure: row.measured for row in findings.rows}


@pytest.mark.slow
def test_every_part_of_spatial_relations_is_measured_and_plotted(tmp_path):
    settings = {
        "runs": 1,
        "train": 3,
        "test": 2,
        "sizes": 2,
        "search_points": 2,
        "hmax.prototypes": 40,
    }
    findings = gl.reproduce("spatial-relations", settings=settings, report=tmp_path / "a.html")
    assert get_measurements(findings)["Simulation 1, configural: jagged, both"] == 1
    assert {row.verdict for row in findings.rows} == {"", "another protocol"}
    expected_prefixes = [
        "",
        "Trained on plain dots",
        "Trained and tested in one condition",
        "Model k learns from steps 1 to k",
        "Jagged, at any rotation, with a shift of 0.15",
        *["Plain dots; selected"] * 4,
        "Simulation 1 with other radii",
        "The four geometries",
    ]
    for caption, prefix in zip(read_captions(tmp_path / "a.html"), expected_prefixes, strict=True):
        assert caption.startswith(prefix)


@pytest.mark.slow
def test_another_model_takes_the_same_tests_without_the_search():
    settings = {"model": "spectrum", "spectrum.cue": "power", "parts": (2, "search")}
    findings = gl.reproduce("spatial-relations", quick=True, settings=settings)
    assert list(get_measurements(findings)) == [
        f"Simulation 2, trained and tested on {condition}"
        for condition in ("plain", "disc", "rotated", "both")
    ]
    assert "spectrum is not hmax" in findings.remarks[-1]


def test_each_hmax_preset_classifies_gratings(image_directory):
    settings = {"train": 3, "features": 0.01}
    findings = gl.reproduce("hmax-objects", data=image_directory, quick=True, settings=settings)
    accuracies = get_measurements(findings)
    assert list(accuracies) == [f"{name}, 3 per class" for name in ("base", "standard", "final")]
    assert min(accuracies.values()) > 0.9


@pytest.mark.slow
def test_hmax_fails_where_the_relational_model_does_not():
    findings = gl.reproduce("spatial-relations", settings={"parts": 1, "runs": 3})
    accuracies = get_measurements(findings)
    assert accuracies["Simulation 1, hmax: plain"] > 0.9
    assert max(accuracies[f"Simulation 1, hmax: {test}"] for test in ("disc", "rotated")) < 0.45
    assert min(value for name, value in accuracies.items() if "configural" in name) > 0.99
