"""Adds a stored experiment and lab database for each paradigm, in the current format.

A scripted participant stops part-way, so that later releases must also resume the session.
Run from the repository's root: PYTHONPATH=tests python tests/stored/add_lab.py [PARADIGM...]
"""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from designs import write_experiment
from participants import Participant
from samples import write_gratings

import glancelab as gl
from glancelab.experiments.registry import PARADIGMS
from glancelab.lab.schema import VERSION

STORED_DIRECTORY = Path(__file__).parent / "lab"  # It holds version 1.
VERSION_DIRECTORY = STORED_DIRECTORY / f"version-{VERSION}"

VERSION_DIRECTORY.mkdir(exist_ok=True)
if not (images := STORED_DIRECTORY / "images").exists():
    write_gratings(images, 5)
for paradigm in sys.argv[1:] or PARADIGMS:
    if not (VERSION_DIRECTORY / f"{paradigm}.toml").exists():
        path = write_experiment(VERSION_DIRECTORY, paradigm, images, display__pixels=64)
        with gl.serve(path, port=0) as server:
            Participant(server, prolific_pid="scripted" * 3).answer_steps(6).close_tab()
        with closing(sqlite3.connect(server.database)) as db:
            # Stimuli that nobody saw are drawn again when needed.
            db.executescript(
                "DELETE FROM stimuli WHERE NOT EXISTS (SELECT 1 FROM trials WHERE "
                "instr(trial, json_quote(name))); VACUUM;"
            )
        Path(f"{server.database}.lock").unlink(missing_ok=True)
        trials = gl.read_trials(path)[["stimulus", "truth", "response", "correct"]]
        trials.to_csv(path.with_suffix(".csv"), index=False)
