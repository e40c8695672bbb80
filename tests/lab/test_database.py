"""The database file survives any stop, and follows its experiment; damage is reported."""

import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from designs import write_experiment
from participants import Participant

import glancelab as gl
from glancelab.lab.store import get_database_path

STORED_DIRECTORY = Path(__file__).parents[1] / "stored" / "lab"
PAGE_BYTES = 4096
pytestmark = pytest.mark.filterwarnings("ignore::glancelab.errors.GlancelabWarning")


@pytest.fixture
def path(tmp_path, image_directory):
    """Return an experiment with five answers."""
    path = write_experiment(tmp_path, "masked-choice", image_directory)
    with gl.serve(path, port=0) as server:
        Participant(server).answer_steps(7)
    return path


def copy_experiment(path, name, suffixes=("",)):
    copy = shutil.copy(path, path.with_name(name))
    for suffix in suffixes:
        shutil.copy(f"{get_database_path(path)}{suffix}", f"{get_database_path(copy)}{suffix}")
    return copy


def list_commands(path):
    return [
        lambda: gl.read_trials(path),
        lambda: gl.export(path, path.parent / "export"),
        lambda: gl.run(path, "spectrum"),
        lambda: gl.serve(path, port=0).stop(),
    ]


def assert_all_commands_raise(path, pattern):
    for command in list_commands(path):
        with pytest.raises(gl.GlancelabError, match=pattern) as error:
            command()
        assert "\n" not in str(error.value)


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("signal_name", ["SIGHUP", "SIGKILL"])
def test_a_copy_after_a_signal_holds_every_acknowledged_answer(
    tmp_path, image_directory, signal_name
):
    path = write_experiment(tmp_path, "masked-choice", image_directory)
    command = [sys.executable, "-m", "glancelab", "serve", path, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            server = SimpleNamespace(url=process.stdout.readline().split()[-1])
            for _ in range(3):
                Participant(server).answer_steps()
        finally:
            process.send_signal(getattr(signal, signal_name))
    assert len(gl.read_trials(copy_experiment(path, "copy.toml"))) == 39


def test_a_partly_written_commit_is_complete_or_detected(path):
    """A killed server leaves the first pages of a commit in the file, and the rest as they were."""
    database = get_database_path(path)
    with gl.serve(path, port=0) as server:
        participant = Participant(server)
        snapshots = [database.read_bytes() for _ in range(8) if participant.answer_steps(1)]
    for row_count, old, new in zip([5, 6, 7, 8, 9, 9, 10], snapshots, snapshots[1:], strict=False):
        offsets = range(0, len(new), PAGE_BYTES)
        for end in (i for i in offsets if old[i : i + PAGE_BYTES] != new[i : i + PAGE_BYTES]):
            database.write_bytes(new[:end] + old[end:])
            try:
                assert len(gl.read_trials(path)) >= row_count
            except gl.GlancelabError as error:
                assert "damaged or incomplete" in str(error)


def test_every_reader_works_while_the_server_runs(path):
    with gl.serve(path, port=0) as server:
        participant = Participant(server)
        for command in list_commands(path)[:3]:
            participant.answer_steps(1)
            assert len(command())
        assert sorted(file.suffix for file in path.parent.glob("*.sqlite*")) == [".lock", ".sqlite"]


@pytest.fixture
def wal_path(tmp_path):
    """Return a version 1 database whose last answers are only in its `-wal` file."""
    original = shutil.copytree(STORED_DIRECTORY, tmp_path / "lab") / "masked-choice.toml"
    with closing(sqlite3.connect(get_database_path(original), autocommit=True)) as db:
        db.executescript(
            "CREATE TEMP TABLE late AS SELECT * FROM answers WHERE step > 2;"
            "CREATE TEMP TABLE counts AS SELECT trials FROM people;"
            "DELETE FROM answers WHERE step > 2; UPDATE people SET trials = 2;"
            "PRAGMA main.journal_mode = WAL;"
            "INSERT INTO answers SELECT * FROM late;"
            "UPDATE people SET trials = (SELECT trials FROM counts);"
        )
        return copy_experiment(original, "killed.toml", ("", "-wal", "-shm"))


def test_a_write_ahead_log_is_merged_into_the_file(wal_path):
    gl.serve(wal_path, port=0).stop()
    copy = copy_experiment(wal_path, "copy.toml")
    assert len(gl.read_trials(copy)) == len(gl.read_trials(wal_path.with_stem("masked-choice")))
    assert (
        get_database_path(copy).read_bytes()[18] == 1
    )  # The header's value for a rollback journal.


def test_a_copy_without_its_write_ahead_log_is_reported(wal_path):
    copy = copy_experiment(wal_path, "shm.toml", ("", "-shm"))
    assert_all_commands_raise(copy, "write-ahead log is missing")
    with pytest.warns(gl.GlancelabWarning, match="has no -wal file"):
        gl.read_trials(copy_experiment(wal_path, "bare.toml"))


def test_renaming_a_database_without_its_write_ahead_log_is_refused(wal_path):
    renamed = wal_path.rename(wal_path.with_stem("final"))
    get_database_path(wal_path).rename(get_database_path(renamed))
    assert_all_commands_raise(renamed, r"killed\.lab\.sqlite-wal has no database")


def test_damage_while_serving_is_not_acknowledged(path):
    with gl.serve(path, port=0) as server:
        participant = Participant(server).answer_steps(2)
        intact = server.database.read_bytes()
        server.database.write_bytes(b"\xa5" * len(intact))
        with pytest.warns(gl.GlancelabWarning, match="damaged"):
            response = participant.http.post("api/answer", json=participant.make_submission())
        assert response.status_code == 503


@pytest.mark.skipif(os.name != "posix" or os.geteuid() == 0, reason="needs file permissions")
@pytest.mark.parametrize("name", ["killed", "masked-choice"])
def test_a_read_only_copy_is_read(wal_path, name):
    Path(f"{get_database_path(wal_path)}-shm").unlink()
    for file in wal_path.parent.glob("*.sqlite*"):
        file.chmod(0o444)
    wal_path.parent.chmod(0o555)
    try:
        assert len(gl.read_trials(wal_path.with_stem(name))) == 4
        assert len(gl.run(wal_path.with_stem(name), "spectrum"))
    finally:
        wal_path.parent.chmod(0o755)


@pytest.mark.parametrize("size", [0, 50, PAGE_BYTES, 10 * PAGE_BYTES, -100])
def test_a_truncated_database_raises_a_one_line_error(path, size):
    database = get_database_path(path)
    truncated = database.read_bytes()[:size]
    database.write_bytes(truncated)
    assert_all_commands_raise(path, f"{re.escape(database.name)}.*damaged")
    assert database.read_bytes() == truncated


@pytest.mark.parametrize("table", ["meta", "people", "answers"])
def test_a_corrupt_page_raises_a_one_line_error(path, table):
    with closing(sqlite3.connect(get_database_path(path))) as db:
        (page,) = db.execute(
            "SELECT rootpage FROM sqlite_master WHERE name = ?", (table,)
        ).fetchone()
    with get_database_path(path).open("r+b") as file:
        file.seek((page - 1) * PAGE_BYTES)
        file.write(b"\xa5" * PAGE_BYTES)
    assert_all_commands_raise(path, "damaged or incomplete")


@pytest.mark.parametrize(
    ("statement", "command_index"),
    [
        ("UPDATE answers SET rows = '[{' WHERE step = 2", 0),
        ("UPDATE answers SET rows = CAST(x'ff0a' AS TEXT) WHERE step = 2", 1),
        ("DELETE FROM answers WHERE step = 6", 0),
        ("UPDATE meta SET value = '{' WHERE key = 'files'", 0),
        ("UPDATE meta SET value = replace(value, 'seed', 'sxed') WHERE key = 'experiment'", 0),
        ("UPDATE answers SET rows = replace(rows, 'correct', 'cxrrect') WHERE step = 2", 0),
        ("UPDATE stimuli SET png = x'00'", 2),
    ],
)
def test_damaged_contents_raise_a_one_line_error(path, statement, command_index):
    with closing(sqlite3.connect(get_database_path(path), autocommit=True)) as db:
        db.execute(statement)
    with pytest.raises(gl.GlancelabError, match=r"\A[^\n]*damaged or incomplete[^\n]*\Z"):
        list_commands(path)[command_index]()


def test_renaming_only_the_experiment_file_is_refused(path):
    renamed = path.rename(path.with_name("final.toml"))
    assert_all_commands_raise(
        renamed, r"masked-choice\.lab\.sqlite holds.*Rename it to final\.lab\.sqlite"
    )
    assert not get_database_path(renamed).exists()


def test_a_copy_of_the_experiment_file_starts_a_new_database(path):
    with gl.serve(shutil.copy(path, path.with_name("second.toml")), port=0) as server:
        assert server.initial_participant_count == 0


@pytest.mark.parametrize("version", [1, 2])
def test_renaming_both_files_keeps_one_experiment(path, tmp_path, version):
    if version == 1:
        path = shutil.copytree(STORED_DIRECTORY, tmp_path / "lab") / path.name
    renamed = path.rename(path.with_name("final.toml"))
    get_database_path(path).rename(get_database_path(renamed))
    with gl.serve(renamed, port=0) as server:
        Participant(server).answer_steps(3)
    people = gl.read_trials(renamed)
    assert people["observer"].nunique() == 2
    assert {*people["experiment"], *gl.run(renamed, "spectrum")["experiment"]} == {"masked-choice"}


@pytest.mark.parametrize("images", ["gratings", "stimuli/renamed"])
def test_an_experiment_moves_with_its_images(tmp_path, image_directory, images):
    (tmp_path / "old").mkdir()
    path = write_experiment(tmp_path / "old", "masked-choice", image_directory)
    with gl.serve(path, port=0) as server:
        code = Participant(server).answer_steps(8).code
    moved = path.parent.rename(tmp_path / "new") / path.name
    (moved.parent / images).parent.mkdir(exist_ok=True)
    image_directory.rename(moved.parent / images)
    moved.write_text(moved.read_text().replace('"../gratings"', f'"{images}"'))
    assert set(gl.run(moved, "spectrum")["source_file"].map(os.path.exists)) == {True}
    for _ in range(2):
        with gl.serve(moved, port=0) as server:
            Participant(server, code=code).answer_steps()
    trials = gl.read_trials(moved)
    assert trials["complete"].all() and "realigned" not in trials
    assert trials["stimulus"].str.startswith("gratings/").all()
    assert trials["source_file"].map(os.path.exists).all()
