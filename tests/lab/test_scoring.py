import pytest
from designs import write_experiment
from participants import Participant
from researchers import Researcher

import glancelab as gl

pytestmark = pytest.mark.filterwarnings("ignore::glancelab.errors.GlancelabWarning")


@pytest.fixture
def server(tmp_path, image_directory):
    path = write_experiment(tmp_path, "gist", image_directory, count=3, mismatched=0)
    with gl.serve(path, port=0) as server:
        Participant(server).answer_steps()
        yield server


def post_score(server, **fields):
    return Researcher(server).post_action("score", {"scorer": "Ann", **fields})


def test_a_scorer_goes_back_and_replaces_earlier_marks(server):
    first = post_score(server)
    second = post_score(server, item=first["item"], described=["shape"], accurate=["shape"])
    third = post_score(server, item=second["item"])
    assert (first["previous"], third["previous"]) == (None, second["item"])
    revisited = post_score(server, show=post_score(server, show=third["previous"])["previous"])
    assert (revisited["item"], revisited["is_scored"]) == (first["item"], True)
    assert revisited["described"] == revisited["accurate"] == ["shape"]
    assert post_score(server, item=first["item"], described=["indoor"]) == third
    assert post_score(server, item=third["item"]) == {"left": 0, "previous": third["item"]}
    scores = Researcher(server).download_table().query("task == 'score'")
    assert scores["described"].fillna("").tolist() == ["indoor", "", ""]


def test_scoring_progress_follows_scores_answers_and_withdrawals(server):
    researcher = Researcher(server)
    assert researcher.get_overview()["scoring"] == {"item_count": 3, "scorers": []}
    post_score(server, item=post_score(server)["item"])
    Participant(server).answer_steps()
    scorer = {"pseudonym": "s1", "name": "ann", "scored_count": 1}
    assert researcher.get_overview()["scoring"] == {"item_count": 6, "scorers": [scorer]}
    researcher.post_action("withdraw/1")
    expected = {"item_count": 3, "scorers": [scorer | {"scored_count": 0}]}
    assert researcher.get_overview()["scoring"] == expected
