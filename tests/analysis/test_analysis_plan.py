"""Contrasts and exclusions that are stated in advance, and those that are added later."""

import numpy as np
import pandas as pd
import pytest
from designs import write_experiment
from participants import Participant
from scipy import stats

import glancelab as gl
from glancelab.analysis.plan_settings import make_plan_columns
from glancelab.errors import GlancelabError

CONTRAST = {"by": "condition", "levels": ["noisy", "intact"]}
RT_CONTRAST = {"by": "condition", "measure": "rt"}


@pytest.fixture
def trials(rng):
    index = pd.MultiIndex.from_product(
        [[f"p{number}" for number in range(6)], ["intact", "noisy"], range(20)],
        names=["observer", "condition", "block"],
    )
    table = index.to_frame(index=False)
    accuracies = np.where(table["condition"] == "noisy", 0.6, 0.9)
    return table.assign(correct=rng.random(len(table)) < accuracies, rt=rng.random(len(table)))


def attach_plan(trials, current, initial=None):
    initial = None if initial is None else {"analysis": initial}
    return trials.assign(**make_plan_columns({"analysis": current}, initial))


def get_statuses(analysis):
    return analysis["analysis plan"][["item", "status"]].to_numpy().tolist()


def test_a_planned_contrast_is_a_paired_test_after_the_exclusions(trials, tmp_path):
    plan = {"contrasts": [CONTRAST], "min_rt_ms": 200, "exclude_observers": ["p0"]}
    attach_plan(trials, plan).to_csv(tmp_path / "trials.csv", index=False)
    [row] = gl.analyze(tmp_path / "trials.csv")["planned contrasts"].to_dict("records")
    retained = trials.query("rt >= 0.2 and observer != 'p0'")
    means = retained.pivot_table("correct", "observer", "condition")
    expected = stats.ttest_rel(means["noisy"], means["intact"])
    assert (row["first"], row["status"]) == ("noisy", "stated in advance")
    assert [row["t"], row["p"], row["low"], row["high"]] == pytest.approx(
        [expected.statistic, expected.pvalue, *expected.confidence_interval()]
    )


def test_every_later_change_is_marked(trials):
    initial = {"contrasts": [CONTRAST], "min_rt_ms": 100}
    current = {"contrasts": [RT_CONTRAST], "min_rt_ms": 200, "exclude_observers": "p1"}
    analysis = gl.analyze(attach_plan(trials, current, initial), by="condition")
    assert get_statuses(analysis) == [
        ["contrast", "stated in advance, removed later"],
        ["contrast", "added later"],
        ["analysis.min_rt_ms", "changed later from 100"],
        ["analysis.exclude_observers", "added later"],
        ["option by", "added later"],
    ]
    assert analysis["planned contrasts"]["p"].notna().tolist() == [True, True]
    assert analysis["contrasts"]["status"].tolist() == ["stated in advance", "added later"]
    assert any("5 differences from the plan" in note for note in analysis.notes)


def test_later_contrasts_do_not_change_the_correction_of_those_stated_in_advance(trials):
    initial = [CONTRAST, RT_CONTRAST]
    current = {"contrasts": [*initial, RT_CONTRAST | {"where": {"block": 1}}]}
    table = gl.analyze(attach_plan(trials, current, {"contrasts": initial}))["planned contrasts"]
    assert (table["p_holm"] / table["p"]).tolist() == pytest.approx([2, 1, 1])


def test_a_contrast_that_the_trials_do_not_allow_gives_the_reason(trials):
    plan = {"contrasts": [{"levels": ["intact", "nosy"]}, "colour"]}
    reasons = gl.analyze(attach_plan(trials, plan))["planned contrasts"]["undefined"]
    assert "no trial has condition 'nosy'" in reasons[0]
    assert "'colour'" in reasons[1]


def test_trials_without_a_plan_have_no_plan_tables(trials):
    assert "analysis plan" not in gl.analyze(attach_plan(trials, {})).tables


def test_a_damaged_plan_is_refused(trials):
    with pytest.raises(GlancelabError, match="analysis_plan must hold JSON"):
        gl.analyze(trials.assign(analysis_plan="{"))


@pytest.mark.slow
def test_the_lab_records_the_plan_that_preceded_the_first_participant(tmp_path, image_directory):
    conditions = [{"name": "intact"}, {"name": "noisy", "noise": 0.1}]
    settings = {"conditions": conditions, "analysis__contrasts": [CONTRAST], "durations_ms": 100}
    path = write_experiment(tmp_path, "masked-choice", image_directory, **settings)
    with gl.serve(path, port=0) as server:
        Participant(server).answer_steps()
    text = path.read_text("utf-8").replace("# max_rt_ms", "max_rt_ms")
    path.write_text(text.replace("must_finish = false", "must_finish = true"), "utf-8")
    gl.export(path, tmp_path / "people.csv")
    for source in (path, tmp_path / "people.csv"):
        statuses = dict(get_statuses(gl.analyze(source)))
        assert statuses["contrast"] == "stated in advance"
        assert statuses["analysis.max_rt_ms"] == "added later"
        assert statuses["exclusion.must_finish"] == "changed later from false"
