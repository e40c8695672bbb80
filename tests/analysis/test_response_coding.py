import numpy as np
import pandas as pd
import pytest

import glancelab as gl
from glancelab.analysis.response_coding import UNKNOWN_CLASS


def make_trials(rng, classes):
    """Return 120 trials for each of two observers, whose responses use the labels of `truth`."""
    truth = rng.choice(classes, 240)
    response = np.where(rng.random(240) < 0.5, truth, rng.choice(classes, 240))
    return pd.DataFrame(
        {
            "observer": np.repeat(["a", "b"], 120),
            "stimulus": [f"s{index % 120}" for index in range(240)],
            "truth": truth,
            "response": response,
            "correct": truth == response,
            "confidence": rng.integers(1, 5, 240),
        }
    )


def encode_responses(trials, classes, keys, is_reversed):
    forward = trials["response"].map(dict(zip(classes, keys, strict=True)))
    backward = trials["response"].map(dict(zip(classes, keys[::-1], strict=True)))
    return trials.assign(response=forward.mask(is_reversed, backward))


@pytest.mark.parametrize("keys", [("f", "j"), ("present", "absent"), ("space", None)])
@pytest.mark.parametrize("reversal", ["observer", "trial"])
def test_d_prime_does_not_depend_on_the_response_coding(rng, keys, reversal):
    classes = "present", "absent"
    trials = make_trials(rng, classes)
    is_reversed = trials["observer"] == "b" if reversal == "observer" else rng.random(240) < 0.5
    encoded = encode_responses(trials, classes, keys, is_reversed)
    for analysis in (gl.analysis.detection, gl.analysis.confusion):
        pd.testing.assert_frame_equal(analysis(encoded), analysis(trials))
    if None not in keys:
        pd.testing.assert_frame_equal(*map(gl.analysis.rating_roc, (encoded, trials)))


def test_an_observer_at_chance_has_a_d_prime_of_zero():
    trials = pd.DataFrame(
        {
            "truth": ["present", "present", "absent", "absent"] * 50,
            "response": ["f", "j"] * 100,
            "correct": [True, False, False, True] * 50,
        }
    )
    analysis = gl.analyze(trials)
    assert analysis["sensitivity"].loc[0, ["d_prime", "false_alarm_rate"]].tolist() == [0, 0.5]
    assert "coding was derived" in analysis.methods


@pytest.mark.parametrize("miss", [None, "timeout"])
def test_a_miss_is_no_false_alarm(miss):
    trials = pd.DataFrame(
        {
            "truth": ["present"] + ["absent"] * 4,
            "response": ["f", "j", "j", "f", miss],
            "correct": [True, True, True, False, False],
        }
    )
    assert gl.analysis.detection(trials).loc[0, "false_alarm_rate"] == 0.25


def test_a_key_that_was_never_correct_stands_for_the_remaining_class():
    trials = pd.DataFrame(
        {"truth": ["present", "absent", "absent"], "response": list("jjf"), "correct": [0, 1, 0]}
    )
    assert gl.analysis.detection(trials).loc[0, "false_alarm_rate"] == 0.5


def test_confusion_and_shape_bias_decode_counterbalanced_keys(rng):
    classes = "car", "cat", "cup", "dog"
    trials = make_trials(rng, classes).assign(texture=rng.choice(classes, 240))
    trials.loc[::17, ["response", "correct"]] = None, False
    encoded = encode_responses(trials, classes, tuple("1234"), trials["observer"] == "b")
    for analysis in (gl.analysis.confusion, gl.analysis.shape_bias):
        pd.testing.assert_frame_equal(analysis(encoded), analysis(trials))


def test_wrong_positions_among_many_classes_are_reported_as_unknown(rng):
    trials = make_trials(rng, list("abcd")).assign(texture="a")
    trials["response"] = rng.choice(list("1234"), 240)
    analysis = gl.analyze(trials)
    expected = 1 - trials.groupby("truth")["correct"].mean()
    np.testing.assert_allclose(analysis["confusion: people"][UNKNOWN_CLASS], expected)
    assert any("is unknown" in note for note in analysis.notes)
    assert "unknown" in gl.analysis.shape_bias(trials, draws=100).loc[0, "undefined"]
