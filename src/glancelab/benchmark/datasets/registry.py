"""The benchmark data sets by name."""

from collections.abc import Sequence

from glancelab.benchmark.datasets import (
    animals,
    cue_conflict,
    degradations,
    edges,
    model_vs_human,
    omniglot,
    silhouettes,
    similarity,
)
from glancelab.benchmark.protocol import DataSet, HumanData
from glancelab.data.paths import PathLike
from glancelab.errors import make_unknown_name_error

_MODULES = (edges, silhouettes, cue_conflict, animals, degradations, similarity, omniglot)
# The data sets that are scored by default.
DATA_SETS: dict[str, DataSet] = {module.DATA_SET.name: module.DATA_SET for module in _MODULES}

type DataSetSelection = str | DataSet | Sequence[str | DataSet]


def get_data_set(name: str) -> DataSet:
    """Return the data set that is registered under `name`."""
    data_sets = DATA_SETS | model_vs_human.DATA_SETS
    if name not in data_sets:
        group = model_vs_human.GROUP_NAME
        is_in_group = name.startswith(group)
        displayed = None if is_in_group else [*DATA_SETS, group, f"{group}/EXPERIMENT"]
        raise make_unknown_name_error("data set", name, data_sets, displayed)
    return data_sets[name]


def resolve_data_sets(selection: DataSetSelection) -> list[DataSet]:
    """Return the data sets for names joined by commas, a `DataSet`, or a sequence of these."""
    if isinstance(selection, DataSet):
        return [selection]
    if selection == model_vs_human.GROUP_NAME:
        return list(model_vs_human.DATA_SETS.values())
    if isinstance(selection, str):
        if "," not in selection:
            return [get_data_set(selection)]
        selection = [name.strip() for name in selection.split(",") if name.strip()]
    return list(dict.fromkeys(entry for item in selection for entry in resolve_data_sets(item)))


def select_default_data_sets(data: PathLike | None) -> tuple[list[DataSet], list[str]]:
    """Return the default data sets, and a note that names those which `data` does not hold."""
    available = [
        data_set
        for data_set in DATA_SETS.values()
        if data is None or (data_set.source and data_set.source.find_local_copy(data))
    ]
    absent = [name for name, data_set in DATA_SETS.items() if data_set not in available]
    if not available or not absent:  # With none available, loading the first reports the cause.
        return list(DATA_SETS.values()), []
    return available, [f"Left out the data sets that {data} does not hold: {', '.join(absent)}."]


def load_data_set(name: str, data: PathLike | None = None) -> HumanData:
    """Read a data set's stimuli and people's responses.

    Parameters
    ----------
    name : str
        A data set, such as "animals".
    data : path, optional
        A directory with one subdirectory per source. By default, the source is downloaded.

    Returns
    -------
    HumanData
    """
    return get_data_set(name).load(data)
