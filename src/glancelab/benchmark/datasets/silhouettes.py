"""The data set `silhouettes`: categorization of filled outlines."""

from pathlib import Path

from glancelab.benchmark.datasets import geirhos2019
from glancelab.benchmark.protocol import DataSet, HumanData, Viewing


def _read(directory: Path) -> HumanData:
    return geirhos2019.read_experiment(
        directory, "silhouette-filled-experiment", "filled-silhouettes", Viewing(200)
    )


DATA_SET = DataSet(
    "silhouettes",
    "People chose one of 16 categories for black silhouettes of objects, shown for 200 ms.",
    geirhos2019.SOURCE,
    _read,
    ("error_consistency", "accuracy"),
)
