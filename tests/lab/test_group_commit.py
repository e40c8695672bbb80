"""Answers that are queued together share one commit, and none is acknowledged without it."""

import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest
from designs import write_experiment
from fastapi import HTTPException
from participants import Participant

import glancelab as gl
from glancelab.data.databases import DatabaseError
from glancelab.experiments import read_experiment
from glancelab.experiments.trials import Answer, Reply
from glancelab.lab.group_commit import CommitQueue
from glancelab.lab.request_models import JoinRequest, Submission
from glancelab.lab.sessions import Lab
from glancelab.lab.store import Store, get_database_path, open_store

pytestmark = pytest.mark.filterwarnings("ignore::glancelab.errors.GlancelabWarning")
SESSION_COUNT = 3
TIMEOUT_SECONDS = 30


@pytest.fixture
def lab(tmp_path, image_directory):
    path = write_experiment(tmp_path, "masked-choice", image_directory)
    with closing(Store(get_database_path(path), create=True)) as store:
        yield Lab(read_experiment(path), store)


@pytest.fixture
def calls(lab):
    """Return, for each session, a call that answers its first trial."""
    answer = Answer(replies=[Reply(response="0", rt=0.5)])
    calls = []
    for number in range(SESSION_COUNT):
        session = lab.join_session(JoinRequest(consent=f"{number:016}"))
        index = 0
        while lab.submit_answer(Submission(**session, index=index, answer=Answer()))["step"].get(
            "title"
        ):
            index += 1
        calls.append(
            partial(lab.submit_answer, Submission(**session, index=index + 1, answer=answer))
        )
    return calls


def run_batch(lab, calls):
    """Queue `calls` while the commit thread is busy, and return their completed futures."""
    started = threading.Event()
    released = threading.Event()

    def block_thread():
        started.set()
        released.wait(TIMEOUT_SECONDS)

    with closing(CommitQueue(lab)) as queue:
        queue.submit_call(block_thread)
        assert started.wait(TIMEOUT_SECONDS)
        futures = [queue.submit_call(call) for call in calls]
        released.set()
    return futures


def count_rows_in_copy(database):
    with open_store(shutil.copy(database, database.with_name("copy.sqlite"))) as store:
        return len(list(store.iterate_rows()))


def get_change_counter(database):
    """SQLite increments this header field once per commit."""
    return int.from_bytes(database.read_bytes()[24:28])


def test_queued_answers_share_one_commit(lab, calls):
    counter = get_change_counter(lab.store.path)
    futures = run_batch(lab, calls + calls)
    assert not any(future.exception() for future in futures)
    assert get_change_counter(lab.store.path) == counter + 1
    assert count_rows_in_copy(lab.store.path) == SESSION_COUNT


def test_a_failed_call_does_not_affect_its_batch(lab, calls):
    def write_and_fail():
        with lab.store.begin_transaction():
            lab.store.set_meta("partial", 1)
            raise HTTPException(409, "Refused.")

    futures = run_batch(lab, [calls[0], write_and_fail, calls[1]])
    assert [future.exception() is None for future in futures] == [True, False, True]
    assert lab.store.get_meta("partial") is None
    assert count_rows_in_copy(lab.store.path) == 2


@pytest.mark.parametrize("failure", ["locked", "disk full"])
def test_a_failed_commit_acknowledges_nothing_and_retries_are_stored(lab, calls, failure):
    log = lab.paradigm.random_log

    def draw_design_value():
        log.entries["key"] = log.unsaved["key"] = "1"

    def fill_disk():
        lab.store.db.execute("PRAGMA max_page_count = 1")
        lab.store.db.execute("INSERT INTO meta VALUES ('large', zeroblob(1000000))")

    batch = [draw_design_value, *calls]
    lab.store.db.execute("PRAGMA busy_timeout = 0")
    with closing(sqlite3.connect(lab.store.path, autocommit=True)) as reader:
        if failure == "locked":
            reader.executescript("BEGIN; SELECT * FROM people;")
        else:
            batch.append(fill_disk)
        futures = run_batch(lab, batch)
    assert all(isinstance(future.exception(), DatabaseError) for future in futures)
    assert count_rows_in_copy(lab.store.path) == 0
    lab.store.db.execute("PRAGMA max_page_count = 1000000")
    assert not any(future.exception() for future in run_batch(lab, calls))
    assert count_rows_in_copy(lab.store.path) == SESSION_COUNT
    assert lab.store.get_draws(None)["key"] == "1"


def test_pages_are_served_while_an_answer_awaits_its_commit(tmp_path, image_directory):
    path = write_experiment(tmp_path, "masked-choice", image_directory)
    with gl.serve(path, port=0) as server, ThreadPoolExecutor(1) as executor:
        participant = Participant(server).answer_steps(2)
        row_count = count_rows_in_copy(server.database)
        committing = threading.Event()
        server.lab.store.db.set_trace_callback(lambda sql: sql == "COMMIT" and committing.set())
        with closing(sqlite3.connect(server.database, autocommit=True)) as reader:
            reader.executescript("BEGIN; SELECT * FROM people;")
            acknowledgement = executor.submit(participant.answer_steps, 1)
            assert committing.wait(TIMEOUT_SECONDS)
            assert participant.http.get("api/about").status_code == 200
            assert not acknowledgement.done()
        acknowledgement.result()
        assert count_rows_in_copy(server.database) == row_count + 1
