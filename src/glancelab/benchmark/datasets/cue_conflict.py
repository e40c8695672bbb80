"""The data set `cue-conflict`: images with the shape of one class and the texture of another."""

from dataclasses import replace
from pathlib import Path

from glancelab.benchmark.datasets import geirhos2019
from glancelab.benchmark.protocol import DataSet, HumanData, Viewing

_NOTE = (
    "A cross-fitted readout is trained on the shape labels of other cue-conflict images, so its "
    "shape bias says how well shape can be decoded, not which cue the model prefers."
)


def group_by_shape(data: HumanData) -> HumanData:
    """Make the photograph that supplied each stimulus's shape its `source_image`."""
    # The stimulus boat1-bear3.png has the shape of the photograph boat1.
    photographs = data.stimuli["stimulus"].str.partition("-")[0]
    return replace(data, stimuli=data.stimuli.assign(source_image=photographs), notes=(_NOTE,))


def _read(directory: Path) -> HumanData:
    data = geirhos2019.read_experiment(
        directory,
        "style-transfer-512-nomask-experiment",
        "style-transfer-preprocessed-512",
        Viewing(200),
    )
    return group_by_shape(data)


DATA_SET = DataSet(
    "cue-conflict",
    "People chose one of 16 categories for images with the shape of one category and the texture "
    "of another, shown for 200 ms. A response is correct if it names the shape.",
    geirhos2019.SOURCE,
    _read,
    ("error_consistency", "accuracy", "shape_bias"),
)
