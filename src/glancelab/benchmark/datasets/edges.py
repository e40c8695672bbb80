"""The data set `edges`: categorization of edge maps."""

from pathlib import Path

from glancelab.benchmark.datasets import geirhos2019
from glancelab.benchmark.protocol import DataSet, HumanData, Viewing


def _read(directory: Path) -> HumanData:
    return geirhos2019.read_experiment(directory, "edge-experiment", "edges", Viewing(200))


DATA_SET = DataSet(
    "edges",
    "People chose one of 16 categories for edge maps of objects, shown for 200 ms.",
    geirhos2019.SOURCE,
    _read,
    ("error_consistency", "accuracy"),
)
