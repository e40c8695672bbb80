"""The data set `degradations`: eight classes under clutter, occlusion and phase scrambling.

`degradations.csv` holds the people's condition means of Maniquet, Op de Beeck & Costantino (2025),
with times in seconds. The source publishes them as a pickle, which is not safe to load.
"""

import re
from pathlib import Path

import pandas as pd

from glancelab.benchmark.datasets.addresses import get_archive_url
from glancelab.benchmark.datasets.trial_data import find_source_files
from glancelab.benchmark.protocol import DataSet, HumanData, Source
from glancelab.data.downloads import download_archive
from glancelab.errors import GlancelabError

_COMMIT = "a8245984f0ba94ad43db7a985354dfc2d9542860"
_STIMULUS_COUNT = 1360
_PHOTOGRAPH = re.compile(r"(banana|bird|building|bus|cat|firehydrant|person|tree)\d+$")


def _download(directory: Path) -> None:
    url = get_archive_url("TimManiquet/recurrent_issues_DNNs", _COMMIT)
    download_archive(url, directory, ["stimuli/**/*.png", "LICENSE"])


def _read(directory: Path) -> HumanData:
    conditions = pd.read_csv(Path(__file__).with_suffix(".csv"), index_col="condition")
    rows = [
        {
            "stimulus": path.name,
            "image": path,
            "truth": match[1],
            "condition": condition,
            "source_image": match[0],
            "is_training": condition == "control",
        }
        for condition, subdirectory in conditions.pop("directory").items()
        for path in find_source_files(directory, f"{subdirectory}/*.png")
        if (match := _PHOTOGRAPH.search(path.stem))
    ]
    if not rows:
        raise GlancelabError(
            f"No image in {directory} has a class in its name. Keep the source's file names."
        )
    return HumanData(
        pd.DataFrame(rows),
        conditions=conditions,
        class_names={"firehydrant": "fire hydrant"},
        missing_stimulus_count=max(_STIMULUS_COUNT - len(rows), 0),
        notes=("People's accuracies are means over all stimuli, masked and unmasked.",),
    )


DATA_SET = DataSet(
    "degradations",
    "218 people chose one of 8 categories for objects under 17 conditions of clutter, occlusion "
    "and phase scrambling.",
    Source("maniquet2025", "Maniquet, Op de Beeck & Costantino (2025)", "MIT", _download),
    _read,
    ("condition_correlation", "accuracy"),
)
