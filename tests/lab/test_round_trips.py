"""Experiment files and lab databases return what was written."""

import tempfile
from contextlib import closing
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from glancelab.data.outputs import write_text
from glancelab.experiments import Drawing, Layer, Question, Trial
from glancelab.experiments.file import (
    format_experiment,
    open_experiment,
    read_settings,
    validate_experiment,
)
from glancelab.experiments.registry import PARADIGMS
from glancelab.experiments.trials import Answer, Reply
from glancelab.lab.request_models import JoinRequest, Submission
from glancelab.lab.sessions import Lab
from glancelab.lab.store import Store, open_store
from glancelab.lab.trial_json import decode_trial, encode_trial

TEXTS = st.text(st.characters(codec="utf-8") | st.sampled_from("\n\r\"'\\#"), max_size=30)
NAMES = TEXTS.filter(bool)
DURATIONS = st.floats(0.001, 1e5)
TIMES = st.lists(DURATIONS, max_size=3).map(tuple)
EXPERIMENTS = st.fixed_dictionaries(
    {"paradigm": st.sampled_from(sorted(PARADIGMS))},
    optional={
        "title": NAMES,
        "seed": st.integers(0, 2**62),
        "text": st.fixed_dictionaries({"consent": TEXTS, "instructions": st.none() | TEXTS}),
        "conditions": st.lists(
            st.fixed_dictionaries({"name": NAMES}, optional={"contrast": st.floats(0.01, 1)}),
            min_size=1,
            max_size=3,
            unique_by=lambda condition: condition["name"].casefold(),
        ),
        "exclusion": st.fixed_dictionaries(
            {"min_accuracy": st.none() | st.floats(0, 1), "must_finish": st.booleans()}
        ),
    },
)
VALUES = st.dictionaries(TEXTS, TEXTS | DURATIONS | st.booleans() | st.none(), max_size=3)
TEXT_TUPLES = st.lists(TEXTS, max_size=3).map(tuple)
DRAWINGS = st.builds(Drawing, NAMES, st.none(), TEXTS, TEXTS)
LAYERS = st.builds(Layer, NAMES, TEXTS | DRAWINGS, DURATIONS, TIMES, st.none() | TIMES)
QUESTIONS = st.builds(
    Question,
    NAMES,
    options=TEXT_TUPLES,
    truth=st.none() | TEXTS,
    opens=TIMES,
    classes=st.dictionaries(TEXTS, TEXT_TUPLES, max_size=2),
    values=VALUES,
    extra=VALUES,
    samples=st.dictionaries(TEXTS, TEXTS, max_size=2),
)


@settings(max_examples=60)
@given(EXPERIMENTS)
def test_an_experiment_file_round_trips(values):
    experiment = validate_experiment(values, "values")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "study.toml"
        write_text(path, format_experiment(experiment, path.name))
        assert read_settings(path) == experiment


@given(st.lists(LAYERS, max_size=3), st.lists(QUESTIONS, max_size=2), VALUES)
def test_a_stored_trial_round_trips(layers, questions, values):
    trial = Trial(tuple(layers), tuple(questions), values)
    by_identity = {(d.name, d.source, d.digest): d for d in trial.get_drawings()}
    expected = trial.map_drawings(lambda d: by_identity[d.name, d.source, d.digest])

    def load_drawing(fields):
        return by_identity[fields["name"], fields["source"], fields["digest"]]

    assert decode_trial(encode_trial(trial), load_drawing) == expected


@settings(max_examples=10)
@given(st.lists(st.tuples(TEXTS, DURATIONS), min_size=1, max_size=3))
def test_answers_round_trip_through_a_lab_database(replies):
    values = {"paradigm": "part-cuts", "design": {"count": 3}, "display": {"pixels": 64}}
    with tempfile.TemporaryDirectory() as directory:
        database = Path(directory) / "study.lab.sqlite"
        paradigm = open_experiment(
            validate_experiment(values, "values"), Path(directory) / "study.toml"
        )
        with closing(Store(database, create=True)) as store:
            lab = Lab(paradigm, store)
            session = lab.join_session(JoinRequest(consent="c" * 16))
            answers = [Answer(), *(Answer(replies=[Reply(response=r, rt=t)]) for r, t in replies)]
            for index, answer in enumerate(answers):
                lab.submit_answer(Submission(**session, index=index, answer=answer))
        with open_store(database) as store:
            assert [(row["response"], row["rt"]) for *_, row in store.iterate_rows()] == replies
            assert len(store.get_trials(1)) == len(replies)
