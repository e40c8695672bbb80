"""Classifying with a network's own logits, through a mapping of its outputs to categories."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import special

from glancelab.compute.context import issue_warning
from glancelab.data.model_file import storable
from glancelab.data.tables.files import read_table
from glancelab.data.tables.table import Table, normalize_column_name
from glancelab.data.tables.values import parse_numbers
from glancelab.errors import GlancelabError, format_list

IMAGENET_MAPPING = "imagenet-16"
LABEL_MAPPING = "labels"
IMAGENET_CLASS_COUNT = 1000
_COLUMN_ALIASES = {"category": ("label", "class"), "index": ("imagenet_index", "output")}
_CSV_REMEDY = "Set mapping to a CSV file with the columns category and index."


@storable("output mapping")
@dataclass(frozen=True, eq=False)
class OutputMapping:
    """A score is the log of the mean probability of a class's outputs (Geirhos et al., 2019).

    `members` is a boolean array of shape (classes, outputs).
    """

    members: np.ndarray

    def compute_scores(self, vectors: np.ndarray) -> np.ndarray:
        """Return the (images, classes) scores for (images, outputs) logits."""
        probabilities = special.softmax(vectors.astype(float), axis=1)
        return np.log(probabilities @ self.members.T / self.members.sum(axis=1) + 1e-300)


def read_mapping(
    source: str | Path, classes: np.ndarray, output_count: int, output_labels: list[str] | None
) -> OutputMapping:
    """Read a mapping and validate it against a network's outputs.

    Parameters
    ----------
    source : str or Path
        `imagenet-16`, `labels`, or a CSV file with the columns `category` and `index`.
    classes : ndarray of shape (classes,)
        The categories to score.
    output_count : int
        The number of logits.
    output_labels : list of str or None
        The name of each logit, if known.
    """
    if source == LABEL_MAPPING:
        return _match_labels(classes, _require_labels(output_labels))
    table = _read_mapping_table(source)
    offset = 0
    if source == IMAGENET_MAPPING:
        offset = _find_imagenet_offset(table, output_count, output_labels)
    categories = np.array(
        [normalize_column_name(category) for category in table.get_required("category")]
    )
    indices = parse_numbers(table, "index") + offset
    outputs = np.arange(output_count)
    if (is_invalid := ~np.isin(indices, outputs)).any():
        raise GlancelabError(
            f"{source}, line {table.lines[is_invalid.argmax()]}: the network has no output "
            f"{indices[is_invalid][0]:g}; they run from 0 to {output_count - 1}."
        )
    members = np.array(
        [
            np.isin(outputs, indices[categories == normalize_column_name(str(label))])
            for label in classes
        ]
    )
    if unmapped := classes[~members.any(axis=1)].tolist():
        raise GlancelabError(
            f"The mapping {source} has no output for {format_list(unmapped)}. It covers "
            f"{format_list(sorted(set(categories)), 16)}."
        )
    return OutputMapping(members)


def _require_labels(output_labels: list[str] | None) -> list[str]:
    if output_labels is None:
        raise GlancelabError(
            f"mapping={LABEL_MAPPING} needs a network that names its outputs. {_CSV_REMEDY}"
        )
    return output_labels


def _match_labels(classes: np.ndarray, output_labels: list[str]) -> OutputMapping:
    """Give each class the outputs with its name as their label or, failing that, as a synonym."""
    outputs_by_label = defaultdict(list)
    outputs_by_synonym = defaultdict(list)
    for index, label in enumerate(output_labels):
        outputs_by_label[_normalize_label(label)].append(index)
        for synonym in label.split(","):
            outputs_by_synonym[_normalize_label(synonym)].append(index)
    members = np.zeros((len(classes), len(output_labels)), bool)
    for row, name in enumerate(map(str, classes)):
        key = _normalize_label(name)
        members[row, outputs_by_label.get(key) or outputs_by_synonym.get(key, [])] = True
    if unmapped := classes[~members.any(axis=1)].tolist():
        raise GlancelabError(
            f"The network has no output named {format_list(unmapped)}. Its labels are "
            f"{format_list([repr(label) for label in output_labels])}. {_CSV_REMEDY}"
        )
    return OutputMapping(members)


def list_categories(source: str | Path, output_labels: list[str] | None) -> list[str]:
    """Return the sorted categories of a mapping; `read_mapping` describes the arguments."""
    if source == LABEL_MAPPING:
        return sorted(set(_require_labels(output_labels)))
    categories = _read_mapping_table(source).get_required("category")
    return sorted({normalize_column_name(name): str(name) for name in categories}.values())


def _read_mapping_table(source: str | Path) -> Table:
    if source != IMAGENET_MAPPING:
        return read_table(source, _COLUMN_ALIASES)
    path = Path(__file__).with_name(f"{IMAGENET_MAPPING}.csv")
    return read_table(path, _COLUMN_ALIASES | {"synset": (), "name": ()})


def _find_imagenet_offset(table: Table, output_count: int, output_labels: list[str] | None) -> int:
    """Return the output of ImageNet's class 0: 1 after a background class, and otherwise 0."""
    if output_count not in (IMAGENET_CLASS_COUNT, IMAGENET_CLASS_COUNT + 1):
        raise GlancelabError(
            f"mapping={IMAGENET_MAPPING} needs the 1,000 outputs of ImageNet-1k, or 1,001 with a "
            f"background class; the network has {output_count:,}. {_CSV_REMEDY}"
        )
    max_offset = output_count - IMAGENET_CLASS_COUNT
    # transformers names the outputs LABEL_0, LABEL_1, ... where a checkpoint gives no names.
    if (
        output_labels is None
        or len(output_labels) != output_count
        or all(re.fullmatch(r"(LABEL_)?\d+", label) for label in output_labels)
    ):
        if max_offset:
            issue_warning(
                f"mapping={IMAGENET_MAPPING}: the network's 1,001 outputs have no names, so output "
                "0 is taken to be the background class, as in TensorFlow's checkpoints."
            )
        elif output_labels is not None:
            issue_warning(
                f"mapping={IMAGENET_MAPPING}: the checkpoint does not name its 1,000 outputs, so "
                "they are taken to be ImageNet-1k's. A fine-tuned head needs its own CSV mapping."
            )
        return max_offset
    mismatches = {
        offset: _find_label_mismatch(table, output_labels, offset)
        for offset in range(max_offset + 1)
    }
    for offset, mismatch in mismatches.items():
        if mismatch is None:
            return offset
    raise GlancelabError(
        f"mapping={IMAGENET_MAPPING} needs ImageNet-1k's classes in their standard order, but "
        f"{mismatches[max_offset]}. {_CSV_REMEDY}"
    )


def _find_label_mismatch(table: Table, output_labels: list[str], offset: int) -> str | None:
    """Describe an output whose label contradicts `table`, or return None.

    Publishers reword some labels, so a minority may be unknown, but none may name another row.
    """
    names = table.get_required("name")
    row_keys = [
        {_normalize_label(name), synset}
        for name, synset in zip(names, table.get_required("synset"), strict=True)
    ]
    all_keys = set().union(*row_keys)
    indices = parse_numbers(table, "index").astype(int) + offset
    unknown_labels = []
    for index, name, expected_keys in zip(indices, names, row_keys, strict=True):
        label = output_labels[index]
        keys = {_normalize_label(synonym) for synonym in label.split(",")}
        if keys & expected_keys:
            continue
        description = f"output {index} is {label!r}, not {str(name)!r}"
        if keys & all_keys:
            return description
        unknown_labels.append(description)
    return unknown_labels[0] if len(unknown_labels) > len(names) / 2 else None


def _normalize_label(label: str) -> str:
    return re.sub(r"[\W_]", "", label.casefold())
