"""The data set `animals`: go/no-go detection of animals in photographs shown for 20 ms."""

import re
from dataclasses import replace
from pathlib import Path

from glancelab.benchmark.datasets.addresses import get_archive_url, get_openneuro_url
from glancelab.benchmark.datasets.trial_data import (
    drop_trials,
    find_source_files,
    make_human_data,
    read_source_trials,
)
from glancelab.benchmark.protocol import DataSet, HumanData, Source, Viewing
from glancelab.data.downloads import download_archive, download_file
from glancelab.errors import GlancelabError

_ACCESSION = "ds002680"
_VERSION = "1.2.0"
_EVENT_FILES = "sub-*/ses-*/eeg/*_events.tsv"
# An event of the animal task, with its photograph. Other runs hold recognition tasks.
_ANIMAL_EVENT = re.compile(rb"\t([\w-]+\.\w+)\tanimal_(?:target|distractor)\b")
_MAX_IMAGE_BYTES = 20 * 2**20


def _download(directory: Path) -> None:
    # The GitHub copy holds the events, and only links to the photographs.
    archive_url = get_archive_url(f"OpenNeuroDatasets/{_ACCESSION}", f"refs/tags/{_VERSION}")
    download_archive(archive_url, directory, [_EVENT_FILES])
    names = {
        name.decode()
        for path in directory.glob(_EVENT_FILES)
        for name in _ANIMAL_EVENT.findall(path.read_bytes())
    }
    for name in sorted(names):
        url = get_openneuro_url(_ACCESSION, _VERSION, f"stimuli/{name}")
        download_file(url, directory / "stimuli" / name, max_bytes=_MAX_IMAGE_BYTES)


def _select_runs(directory: Path) -> tuple[list[Path], int]:
    """Return the animal task's distinct files, and the number of trials in byte copies of them."""
    paths_by_contents: dict[bytes, Path] = {}
    copied_count = 0
    for path in find_source_files(directory, _EVENT_FILES):
        contents = path.read_bytes()
        trial_count = len(_ANIMAL_EVENT.findall(contents))
        if contents in paths_by_contents:
            copied_count += trial_count
        elif trial_count:
            paths_by_contents[contents] = path
    if not paths_by_contents:
        raise GlancelabError(
            f"{directory} holds no run of the animal task. Copy the source's files again."
        )
    return list(paths_by_contents.values()), copied_count


def _read(directory: Path) -> HumanData:
    paths, copied_count = _select_runs(directory)
    loaded = read_source_trials(paths)
    trials = loaded.trials[loaded.trials["condition"] == "animal"]
    trials = trials.sort_values(["observer", "session", "block", "trial"])
    files = {path.name: path for path in directory.glob("stimuli/*")}
    viewing = Viewing(20, is_masked=False)
    data = make_human_data(replace(loaded, trials=trials), files, directory / "stimuli", viewing)
    assert data.trials is not None
    # Subject 006's run 13 presents the photographs of run 1 again.
    is_repeat = data.trials.duplicated(["observer", "stimulus"])
    data = drop_trials(data, is_repeat, "repeated presentation of a photograph")
    dropped_rows = {"duplicated session": copied_count, **data.dropped_rows}
    dropped_rows["event that is not a trial"] = 0
    return replace(
        data,
        class_names={"go": "animal", "no-go": "scene without animals"},
        dropped_rows={reason: count for reason, count in dropped_rows.items() if count},
    )


DATA_SET = DataSet(
    "animals",
    "People responded if a photograph, shown for 20 ms without a mask, contained an animal.",
    Source(
        "delorme2004",
        "Delorme, Rousselet, Macé & Fabre-Thorpe (2004); OpenNeuro ds002680, version 1.2.0",
        "declared CC0, but the photographs are Corel's and must not be redistributed",
        _download,
    ),
    _read,
    ("image_accuracy_correlation", "rt_correlation", "error_consistency", "accuracy"),
)
