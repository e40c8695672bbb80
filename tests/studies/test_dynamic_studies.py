import pandas as pd
import pytest
from samples import write_gratings

import glancelab as gl
from glancelab.data.image_sets import read_image_set
from glancelab.studies.dynamic_dual_task import describe_dissociation
from glancelab.studies.dynamic_exposure import describe_level, describe_rise
from glancelab.studies.findings import Row
from glancelab.studies.image_samples import open_image_sample


@pytest.mark.parametrize(
    ("disc", "expected"),
    [
        ((0.78, 0.51), "Reproduced"),
        ((0.78, 0.75), "Failure: the observers differ from people on bisected discs"),
        ((0.52, 0.50), "Failure: the observers differ from people on bisected discs"),
    ],
)
def test_discs_must_be_possible_alone_and_fail_under_divided_attention(disc, expected):
    rows = {"photograph": (0.76, 0.74), "letter": (0.74, 0.51), "disc": disc}
    accuracies = pd.DataFrame.from_dict(rows, "index", columns=["single", "dual"])
    observers = pd.concat([accuracies - 0.01, accuracies, accuracies + 0.01])
    assert describe_dissociation(observers)[0].startswith(expected)


def test_a_dissociation_of_noisy_means_is_inconclusive():
    rows = {"photograph": (0.76, 0.74), "letter": (0.74, 0.51), "disc": (0.78, 0.51)}
    accuracies = pd.DataFrame.from_dict(rows, "index", columns=["single", "dual"])
    observers = pd.concat([accuracies.sub([0, 0.1]), accuracies.add([0, 0.1])])
    assert describe_dissociation(observers)[0].startswith("Inconclusive")


def test_an_exposure_result_that_differs_from_the_thesis_is_a_failure():
    assert describe_level(Row("Accuracy", 0.9, 0.8, (0.77, 0.83))).startswith("Failure")
    assert describe_level(Row("Accuracy", 0.9, 0.88, (0.87, 0.89))).startswith("Reproduced")
    assert describe_level(Row("Accuracy", 0.9, 0.88, (0.7, 0.96))).startswith("Inconclusive")
    assert describe_rise(Row("Rise", None, 0.02, (-0.1, 0.14))).startswith("Inconclusive")
    assert describe_rise(Row("Rise", None, 0.02, (-0.01, 0.05))).startswith("Failure")


@pytest.mark.slow
@pytest.mark.parametrize("study", ["dynamic-exposure", "dynamic-dual-task"])
def test_a_dynamic_study_is_labelled_and_names_the_fitted_data(study):
    findings = gl.reproduce(study, quick=True)
    assert findings.title.endswith("on simulated observers")
    assert all(row.simulated and row.measured is not None for row in findings.rows)
    assert findings.remarks[0].startswith(("Reproduced", "Inconclusive", "Failure"))
    assert "Tang et al." in findings.remarks[-1]


def test_an_image_sample_has_the_requested_count_of_each_class(tmp_path):
    source = write_gratings(tmp_path / "images", 4)

    def get_counts(classes):
        return dict.fromkeys(classes, 2) | {classes[0]: 9}

    with open_image_sample(source, get_counts, seed=0) as path:
        counts = pd.Series(read_image_set(path).labels).value_counts().sort_index()
    assert counts.iloc[0] == 4
    assert set(counts.iloc[1:]) == {2}
