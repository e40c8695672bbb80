"""The data set `omniglot`: the 20 standard runs of 20-way one-shot classification."""

import io
import zipfile
import zlib
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
from PIL import Image

from glancelab.benchmark.datasets.addresses import get_file_url
from glancelab.benchmark.protocol import DataSet, HumanData, Source, Split
from glancelab.data.downloads import download_file
from glancelab.errors import GlancelabError

_COMMIT = "057f034baf2ecb8530bc5710e5a23584d2a519cc"
_ARCHIVE_NAME = "all_runs.zip"
_CHECKSUM = "437c1eeab0af8484112e1b4cc0f3d541ec727f7c47b9b202da738af9dfd6c325"
_PEOPLE_ERROR_RATE = 0.045


def _download(directory: Path) -> None:
    path = f"python/one-shot-classification/{_ARCHIVE_NAME}"
    url = get_file_url("brendenlake/omniglot", _COMMIT, path)
    download_file(url, directory / _ARCHIVE_NAME, sha256=_CHECKSUM)


def _read_stimuli(archive: zipfile.ZipFile) -> pd.DataFrame:
    # Each line of a run's labels names a test image and the training image of its class.
    examples = {}
    for name in archive.namelist():
        if PurePosixPath(name).name == "class_labels.txt":
            for line in archive.read(name).decode().splitlines():
                test_name, training_name = line.split()
                examples[test_name] = examples[training_name] = training_name
    rows = [
        {
            "stimulus": name,
            "image": np.array(Image.open(io.BytesIO(archive.read(name))).convert("L")),
            "truth": PurePosixPath(example).stem,
            "condition": "",
            # The trials of a run share their training images, so runs are the unit of resampling.
            "source_image": PurePosixPath(name).parts[0],
            "is_training": name == example,
        }
        for name, example in sorted(examples.items())
    ]
    if not rows:
        raise ValueError("it has no class_labels.txt")
    return pd.DataFrame(rows)


def _read(directory: Path) -> HumanData:
    path = directory / _ARCHIVE_NAME
    try:
        with zipfile.ZipFile(path) as archive:
            stimuli = _read_stimuli(archive)
    except (OSError, KeyError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        message = f"Cannot read {path} ({error}). Copy the source's file again."
        raise GlancelabError(message) from error
    is_training = stimuli["is_training"].to_numpy()
    splits = tuple(
        Split(rows[is_training[rows]], rows[~is_training[rows]])
        for rows in stimuli.groupby("source_image").indices.values()
    )
    return HumanData(stimuli, accuracy=1 - _PEOPLE_ERROR_RATE, splits=splits)


DATA_SET = DataSet(
    "omniglot",
    "People matched a handwritten character to one of 20 others, with one example of each.",
    Source("omniglot", "Lake, Salakhutdinov & Tenenbaum (2015), Science", "MIT", _download),
    _read,
    ("accuracy",),
)
