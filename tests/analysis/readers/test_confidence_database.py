import pytest
from samples import get_reference_path

import glancelab as gl


def read_lines(directory, *lines):
    (directory / "data_A_2020.csv").write_text("\n".join(lines))
    return gl.read_trials(directory)


def test_stimulus_is_the_truth_and_a_timeout_is_a_miss(tmp_path):
    trials = read_lines(
        tmp_path,
        "Subj_idx,Stimulus,Response,Confidence,RT_dec,RT_conf",
        "1,1,1,4,0.5,2",
        "1,2,NaN,NaN,NaN,NaN",
        "2,2,1,1,0.7,2",
        "2,1,-10,-10,-10,-10",
    )
    assert trials["observer"].tolist() == ["1", "1", "2", "2"]
    assert trials["correct"].tolist() == [True, False, False, False]
    assert trials["response"].dropna().tolist() == ["1", "1"]
    assert trials["confidence"].dropna().tolist() == [4, 1]
    assert trials["rt"].mean() == pytest.approx(0.6)


def test_continuous_reports_are_not_scored_by_equality(tmp_path):
    rows = [f"1,{angle},{angle + 1},2,0.5" for angle in range(40)]
    trials = read_lines(tmp_path, "Subj_idx,Stimulus,Response,Confidence,RT_decConf", *rows)
    assert len(trials) == 40
    assert trials["correct"].isna().all()
    assert gl.analyze(trials, jobs=1)["response time"]["mean"][0] == pytest.approx(0.5)


def test_a_task_that_was_not_asked_is_not_a_miss(tmp_path):
    trials = read_lines(
        tmp_path,
        "Subj_idx,Stimulus_1,Response_1,Confidence_1,Stimulus_2,Response_2,Condition",
        "1,a,a,1,x,x,whole",
        "1,b,b,1,y,NaN,whole",
        "1,a,b,1,y,NaN,partial",
        "1,b,NaN,NaN,y,y,partial",
    )
    assert trials.groupby("task")["correct"].agg(list).to_dict() == {
        "task 1": [True, True, False],
        "task 2": [True, False, True],
    }


@pytest.mark.parametrize(("experiment", "single", "dual"), [(1, 0.727, 0.704), (2, 0.725, 0.525)])
def test_published_dual_task_accuracies(experiment, single, dual):
    path = get_reference_path("people") / "matthews2018" / f"data_Matthews_2018_exp{experiment}.csv"
    results = gl.analysis.dual_task_performance(gl.read_trials(path))
    results = results.query("task == 'task 2' and condition != 'partial_report'")
    assert results[["single", "dual"]].mean().tolist() == pytest.approx([single, dual], abs=5e-4)
