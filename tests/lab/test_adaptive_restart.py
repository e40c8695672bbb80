"""A staircase's state survives a restart of the server."""

from designs import write_experiment
from participants import Participant

import glancelab as gl
from glancelab.experiments.staircase_rules import LevelStaircaseRule
from glancelab.experiments.staircases import make_staircase


def test_quest_plus_continues_from_its_posterior(tmp_path, image_directory):
    rule = {"varies": "contrast", "method": "quest+", "max_trials": 12}
    conditions = [{"name": "faint", "staircase": rule}]
    path = write_experiment(
        tmp_path, "masked-choice", image_directory, conditions=conditions, blocks__practice=0
    )
    with gl.serve(path, port=0) as server:
        participant = Participant(server).answer_steps(7)
    memory = {"tab": participant.tab, "begun": participant.step["index"] - 1}
    with gl.serve(path, port=0) as server:
        Participant(server, code=participant.code, memory=memory).answer_steps()
    trials = gl.read_trials(path)
    assert len(trials) == 12
    staircase = make_staircase(LevelStaircaseRule(**rule), 2)
    for trial in trials.itertuples():
        assert trial.level == staircase.level
        staircase.update(trial.correct)
