"""Format 1 databases that hold near-duplicates of training images, or colliding stimulus names."""

from contextlib import closing

import numpy as np
import pytest
from designs import write_experiment
from participants import Participant
from PIL import Image

import glancelab as gl
from glancelab.experiments import paradigm, read_experiment
from glancelab.experiments.photos import Photos
from glancelab.lab.store import Store

pytestmark = pytest.mark.filterwarnings("ignore::glancelab.errors.GlancelabWarning")
PROLIFIC_PID = "x" * 24


def write_images(directory, seed, count, side=96):
    for class_index, label in enumerate(("cat", "dog")):
        (directory / label).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            rng = np.random.default_rng([seed, class_index, number])
            image = Image.fromarray(rng.integers(0, 256, (8, 8, 3), np.uint8)).resize((96, 96))
            image.resize((side, side)).save(directory / label / f"{seed}-{number}.png")
    return directory


def test_a_study_keeps_the_near_duplicates_that_it_began_with(tmp_path, monkeypatch):
    images = write_images(tmp_path / "test", 0, 6)
    write_images(tmp_path / "training", 0, 2, side=80)
    path = write_experiment(
        tmp_path, "dual-task", images, training_images="training", test_blocks=1
    )
    assert len(read_experiment(path).near_duplicates) == 4
    with monkeypatch.context() as patch:
        patch.setattr(paradigm, "find_duplicates", lambda images, _: np.zeros(len(images), bool))
        with gl.serve(path, port=0) as server:
            Participant(server, prolific_pid=PROLIFIC_PID).answer_steps(60)
    with closing(Store(server.database)) as store, store.begin_transaction():
        store.db.execute("DELETE FROM meta WHERE key = 'near duplicates'")
    with pytest.warns(gl.GlancelabWarning, match="includes 4 test images"):
        server = gl.serve(path, port=0)
    with server:
        assert not server.lab.paradigm.near_duplicates
        Participant(server, prolific_pid=PROLIFIC_PID).answer_steps(3)
    assert "realigned" not in gl.read_trials(path)


def test_training_on_copies_of_all_test_images_is_refused(tmp_path):
    images = write_images(tmp_path / "test", 0, 3)
    write_images(tmp_path / "training", 0, 3, side=80)
    with pytest.raises(gl.GlancelabError, match="training_images: it has a copy of every test"):
        write_experiment(tmp_path, "dual-task", images, training_images="training")


def test_colliding_names_are_reported_and_their_answers_are_read(tmp_path, monkeypatch):
    images = write_images(tmp_path / "intact" / "images", 0, 6)
    write_images(tmp_path / "small" / "images", 0, 6, side=64)
    path = write_experiment(
        tmp_path, "abx", images, tests=[{"probes": "small/images"}], training_blocks=0
    )
    with monkeypatch.context() as patch:
        patch.setattr(Photos, "_collides_with", lambda *_: False)
        with gl.serve(path, port=0) as server:
            Participant(server).answer_steps(6)
    for command in (lambda: gl.run(path, "spectrum"), lambda: gl.serve(path, port=0).stop()):
        with pytest.raises(gl.GlancelabError, match="different stimuli under one name"):
            command()
    assert len(gl.export(path, tmp_path / "export")) == 5
