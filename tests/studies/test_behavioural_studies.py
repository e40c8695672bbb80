import json
from itertools import product

import pandas as pd
import pytest
from designs import write_experiment
from samples import get_reference_path

import glancelab as gl

pytestmark = pytest.mark.filterwarnings("ignore::glancelab.errors.GlancelabWarning")


@pytest.mark.parametrize("study", ["dual-task", "gist", "rapid-scenes"])
@pytest.mark.slow
def test_a_study_without_data_is_labelled_as_simulated(tmp_path, study):
    findings = gl.reproduce(study, quick=True, report=tmp_path / "a.html")
    rows = json.loads(json.dumps(findings.to_dict(), allow_nan=False))["rows"]
    assert "simulated" in findings.title and any(row["published"] for row in rows)
    assert {row["verdict"] for row in rows if row["measured"] is not None} == {"simulated"}


def test_a_labs_trials_are_compared_with_the_published_values(tmp_path):
    trials = gl.run(
        write_experiment(tmp_path, "dual-task", trials_a_block=24),
        "simulated",
        settings={"costs.dual": 9},
    )
    trials.assign(observer_kind="person").to_csv(tmp_path / "a.csv", index=False)
    rows = {row.measure: row for row in gl.reproduce("dual-task", data=tmp_path / "a.csv").rows}
    assert rows["letter, peripheral, random: dual"].verdict == "inconclusive"
    assert rows["letter, peripheral, random: single"].verdict == "ours is higher"


def test_error_consistency_matches_the_authors_code():
    rows = gl.reproduce("error-consistency", data=get_reference_path("geirhos"), quick=True).rows
    published_rows = [row for row in rows if row.published]
    assert [row.measured for row in published_rows] == pytest.approx(
        [row.published for row in published_rows], abs=5e-5
    )
    assert len(published_rows) == 9 and any("spectrum" in row.measure for row in rows)


def test_dual_task_gives_the_reference_values_of_the_published_trials(tmp_path):
    data = get_reference_path("people")
    findings = gl.reproduce("dual-task", data=data, report=tmp_path / "a.html")
    measured = {row.measure: round(row.measured, 3) for row in findings.rows}
    expected = {
        "face gender, peripheral: single": 0.727,
        "face gender, peripheral: dual": 0.704,
        "disc, peripheral: single": 0.725,
        "disc, peripheral: dual": 0.525,
        "disc, peripheral: dual, pooled over trials": 0.526,
    }
    assert expected.items() <= measured.items()


def test_dual_task_says_where_published_trials_disagree_with_the_thesis(tmp_path):
    # Dual-task trials cost the central task 30 to 50 points, and the peripheral task nothing.
    rows = []
    for observer, trial in product(range(5), range(20)):
        is_correct = {"single": trial < 18, "dual": trial < 8 + observer}
        central = {
            attention: {"Stimulus_1": "same", "Response_1": "same" if value else "different"}
            for attention, value in is_correct.items()
        }
        peripheral = {"Stimulus_2": "male", "Response_2": "male" if trial < 15 else "female"}
        for answers in (central["single"], peripheral, central["dual"] | peripheral):
            rows.append({"Subj_idx": observer, "Confidence_1": 1} | answers)
    pd.DataFrame(rows).to_csv(tmp_path / "data_Matthews_2018_exp1.csv", index=False)
    remarks = gl.reproduce("dual-task", data=tmp_path).remarks
    assert "drops by 40.0 points" in remarks[1] and "disagrees" in remarks[1]
    assert "drops by 0.0 points" in remarks[0]


def test_rapid_animals_without_data_says_how_to_get_them():
    with pytest.raises(gl.GlancelabError, match="ds002680"):
        gl.reproduce("rapid-animals")


@pytest.mark.slow
def test_rapid_animals_gives_the_reference_values():
    findings = gl.reproduce("rapid-animals", data=get_reference_path("people"), quick=True)
    measured = {row.measure: row.measured for row in findings.rows}
    assert findings.summary.startswith("6,799 go/no-go trials of 14 people")
    assert measured["People: accuracy"] == pytest.approx(0.9365, abs=0.002)
    assert measured["People: median of all hit times"] == pytest.approx(400)
