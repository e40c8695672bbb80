"""Stored experiments and databases must open, with the same rows, and resume, in every release."""

import shutil
from pathlib import Path

import pytest
from participants import Participant

import glancelab as gl
from glancelab.lab.store import get_database_path, open_store

STORED_DIRECTORY = Path(__file__).parents[1] / "stored" / "lab"
STORED_EXPERIMENTS = sorted(
    path.relative_to(STORED_DIRECTORY) for path in STORED_DIRECTORY.rglob("*.toml")
)


@pytest.mark.filterwarnings("ignore::glancelab.errors.GlancelabWarning")
@pytest.mark.parametrize("relative_path", STORED_EXPERIMENTS, ids=str)
def test_a_stored_session_is_read_and_resumed(tmp_path, relative_path):
    path = shutil.copytree(STORED_DIRECTORY, tmp_path / "lab") / relative_path
    before = gl.read_trials(path)[["stimulus", "truth", "response", "correct"]]
    assert before.to_csv(index=False, lineterminator="\n") == path.with_suffix(".csv").read_text()
    with gl.serve(path, port=0) as server:
        Participant(server, prolific_pid="scripted" * 3).answer_steps(3)
    after = gl.read_trials(path)
    assert after["observer"].nunique() == 1 and len(after) > len(before)
    assert after["stimulus"][: len(before)].tolist() == before["stimulus"].tolist()
    assert "realigned" not in after


def test_migration_replaces_the_token_that_old_preview_links_hold(tmp_path):
    path = shutil.copytree(STORED_DIRECTORY, tmp_path / "lab") / "gist.toml"
    with open_store(get_database_path(path)) as store:
        old_token = store.get_meta("token")
    tokens = set()
    for _ in range(2):
        with gl.serve(path, port=0) as server:
            tokens.add(server.lab.researcher_token)
    assert len(tokens) == 1 and old_token not in tokens
