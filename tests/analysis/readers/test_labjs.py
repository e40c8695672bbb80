"""Reading lab.js's CSV and JSON."""

import json

import pandas as pd
import pytest

from glancelab.analysis.readers.registry import read_trial_file
from glancelab.errors import GlancelabError


def make_component(sender, sender_id, ended_on, **values):
    sender_type = "flow.Loop" if ended_on == "completion" else "html.Screen"
    names = {"sender": sender, "sender_type": sender_type, "sender_id": sender_id}
    return names | {"ended_on": ended_on, "duration": 500} | values


def make_trial(sender_id, response, truth, **values):
    outcome = {"response": response, "correctResponse": truth, "correct": response == truth}
    return make_component("Word", sender_id, "response", **outcome, **values)


def read_components(path, components, **columns):
    if path.suffix == ".json":
        path.write_text(json.dumps(components))
    else:
        pd.DataFrame(components).to_csv(path, index=False)
    return read_trial_file(path, columns).trials


@pytest.mark.parametrize("name", ["a.csv", "a.json"])
def test_trials_are_the_scored_screens_and_their_timeouts(tmp_path, name):
    components = [
        make_component("Hello", "0", "response", response="go", url='{"participant": "p7"}'),
        make_trial("1_0", "red", "blue"),
        make_component("Practice loop", "1", "completion"),
        make_component("Cross", "10_0", "timeout"),
        make_trial("10_1", "blue", "blue"),
        make_component("Word", "10_2", "timeout"),
        make_component("Word", "10_3", "skipped"),
        make_component("Main loop", "10", "completion", correct=True),
    ]
    trials = read_components(tmp_path / name, components)
    assert trials["correct"].tolist() == [False, True, False]
    assert trials["rt"].fillna(0).tolist() == [0.5, 0.5, 0]
    assert trials["phase"].tolist() == ["practice", "test", "test"]
    assert set(trials["observer"]) == {"p7"}


def test_go_no_go_needs_the_column_that_tells_the_classes_apart(tmp_path):
    components = [
        make_trial("0", "go", "go", kind="circle"),
        make_component("Word", "1", "timeout", kind="square"),
        make_component("Word", "2", "timeout", kind="circle"),
    ]
    with pytest.raises(GlancelabError, match=r"columns=.'truth': 'NAME'"):
        read_components(tmp_path / "a.csv", components)
    trials = read_components(tmp_path / "a.csv", components, truth="kind")
    assert trials["correct"].tolist() == [True, True, False]
