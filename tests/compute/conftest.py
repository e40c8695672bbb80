import pytest

import glancelab as gl


@pytest.fixture
def evaluate_responses():
    """Return a function that evaluates a model, and returns its responses and its sweeps."""

    def run_evaluation(images, model="spectrum", **options):
        evaluation = gl.evaluate(images, model, train=3, **options)
        sweeps = [sweep.to_dict() for sweep in evaluation.sweeps]
        return evaluation.trials["response"].tolist(), sweeps

    return run_evaluation


@pytest.fixture
def spectrum_grid():
    return {"cue": ["sky", "power", "log-power"], "classifier": ["template", "nearest-mean"]}
