"""Model files of every released format open and give their recorded scores."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import glancelab as gl
from glancelab.errors import ModelFileError
from glancelab.models.registry import MODELS

STORED_DIRECTORY = Path(__file__).parents[1] / "stored"
SCORES = json.loads((STORED_DIRECTORY / "scores.json").read_text())
PROBES = sorted(STORED_DIRECTORY.glob("probe-*.png"))


@pytest.mark.filterwarnings("ignore:configural found nothing")
@pytest.mark.parametrize("name", SCORES)
def test_stored_models_give_their_recorded_scores(name):
    expected = np.array(SCORES[name])
    # Another processor's rounding may move a patch to a neighbouring word.
    tolerance = 0.02 * np.ptp(expected)
    np.testing.assert_allclose(
        gl.load(STORED_DIRECTORY / name).class_scores(PROBES[: len(expected)]),
        expected,
        atol=tolerance,
    )


def test_every_model_has_a_stored_file():
    assert {gl.load(STORED_DIRECTORY / name).name for name in SCORES} == set(MODELS)


def write_modified_file(path, member, modify_member):
    with (
        zipfile.ZipFile(STORED_DIRECTORY / "words.glance") as source,
        zipfile.ZipFile(path, "w") as target,
    ):
        for name in source.namelist():
            target.writestr(
                name, modify_member(source.read(name)) if name == member else source.read(name)
            )
    return path


def test_newer_format_is_refused(tmp_path):
    path = write_modified_file(
        tmp_path / "a", "model.json", lambda text: text.replace(b'"format": 1', b'"format": 3')
    )
    with pytest.raises(ModelFileError, match="newer glancelab"):
        gl.load(path)


def test_pickled_array_is_not_executed(tmp_path):
    class MarkerFilePayload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    buffer = io.BytesIO()
    np.save(buffer, np.array([MarkerFilePayload()]), allow_pickle=True)
    with pytest.raises(ModelFileError, match="damaged"):
        gl.load(write_modified_file(tmp_path / "a", "arrays/0.npy", lambda _: buffer.getvalue()))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("seed", range(40))
def test_corrupt_file_is_refused_or_gives_the_same_scores(tmp_path, seed):
    original = bytearray((STORED_DIRECTORY / "words.glance").read_bytes())
    position = np.random.default_rng(seed).integers(len(original))
    original[position] ^= 0x55
    (tmp_path / "a").write_bytes(original[:position] if seed % 4 == 0 else original)
    try:
        scores = gl.load(tmp_path / "a").class_scores(PROBES)
    except ModelFileError as error:
        assert "damaged" in str(error)
    else:
        np.testing.assert_array_equal(
            scores, gl.load(STORED_DIRECTORY / "words.glance").class_scores(PROBES)
        )
