"""The source that `edges`, `silhouettes` and `cue-conflict` share: Geirhos et al. (2019)."""

from pathlib import Path

from glancelab.benchmark.datasets.addresses import get_archive_url
from glancelab.benchmark.datasets.trial_data import (
    find_source_files,
    make_human_data,
    read_source_trials,
)
from glancelab.benchmark.protocol import HumanData, Source, Viewing
from glancelab.data.downloads import download_archive

_COMMIT = "ccd0c01d42c0a8a834e90ec141e7f24fa915dc23"
_PATTERNS = (
    "raw-data/*/*.csv",
    "stimuli/edges/*/*.png",
    "stimuli/filled-silhouettes/*/*.png",
    "stimuli/style-transfer-preprocessed-512/*/*.png",
)


def _download(directory: Path) -> None:
    download_archive(get_archive_url("rgeirhos/texture-vs-shape", _COMMIT), directory, _PATTERNS)


SOURCE = Source(
    "geirhos2019",
    "Geirhos, Rubisch, Michaelis, Bethge, Wichmann & Brendel (2019), ICLR",
    "CC BY 4.0 for the stimuli; none is stated for the trials",
    _download,
)


def read_experiment(
    directory: Path, experiment: str, stimulus_set: str, viewing: Viewing
) -> HumanData:
    """Read the people's files of `experiment`; its other files hold networks' responses."""
    paths = find_source_files(directory, f"raw-data/{experiment}/*_subject-*.csv")
    stimulus_directory = directory / "stimuli" / stimulus_set
    files = {path.name: path for path in stimulus_directory.glob("*/*.png")}
    return make_human_data(read_source_trials(paths), files, stimulus_directory, viewing)
