import pytest

from glancelab.errors import GlancelabError
from glancelab.experiments.settings import Text
from glancelab.experiments.trials import Question
from glancelab.lab.response_controls import check_controls, get_keys, get_labels

PAIR = Question("pair", options=("same", "different"), labels=("gleich", "verschieden"))
TRIPLE = Question("triple", options=("cat", "dog", "car"))
PRESS = Question("press", "press", options=("go", "no-go"))


@pytest.mark.parametrize(
    ("keys", "question", "expected"),
    [
        ((), PAIR, ["f", "j"]),
        ((), PRESS, ["space"]),
        (["D", "K"], PAIR, ["d", "k"]),
        (["d", "k"], TRIPLE, ["1", "2", "3"]),
        (["b"], PRESS, ["b"]),
        ({"go": "b"}, PRESS, ["b"]),
        ({"same": "g", "verschieden": "v"}, PAIR, ["g", "v"]),
        ({"cat": "2"}, TRIPLE, ["2", "4", "3"]),
    ],
)
def test_keys_are_set_by_position_or_by_option(keys, question, expected):
    assert get_keys(question, Text(keys=keys)) == expected


def test_a_label_replaces_only_its_option():
    assert get_labels(TRIPLE, Text(labels={"dog": "Hund"})) == ["cat", "Hund", "car"]
    assert get_labels(PAIR, Text(labels={"same": "ja"})) == ["ja", "verschieden"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ({"labels": {"dgo": "Hund"}}, "text.labels.*dgo"),
        ({"keys": {"cow": "c"}}, "text.keys.*cow"),
        ({"keys": ["a", "b", "c", "d"]}, "so 2 or 3; got 4"),
        ({"keys": ["a", "A"]}, "gives 'a' to several"),
        ({"labels": {"dog": "cat"}}, "gives 'cat' to several"),
    ],
)
def test_controls_that_do_not_fit_the_study_are_refused(text, message):
    with pytest.raises(GlancelabError, match=message):
        check_controls([PAIR, TRIPLE], Text(**text))
