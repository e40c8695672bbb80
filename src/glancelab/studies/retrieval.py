"""Nistér and Stewénius (2006): search for other photographs of the same object."""

import re
import tempfile
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

from glancelab.commands.search import index, search
from glancelab.compute.memo import memoization_scope
from glancelab.data.directories import gather_images
from glancelab.data.image_records import ImageRecord
from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError
from glancelab.report.studies.retrieval import make_query_sections
from glancelab.stats.accuracy import compute_mean_interval
from glancelab.studies.findings import Findings, Row
from glancelab.studies.protocol import Settings, find_data_directory
from glancelab.validation.options import format_option
from glancelab.validation.parameters import Count

_VIEWS_PER_OBJECT = 4
# The field of a match by which each method ranks.
_RANKING_KEYS = {"ours": "score", "those 20, by the tree alone": "similarity"}


@dataclass(frozen=True)
class RetrievalStudy:
    """The number of views of the query's object among the four best matches.

    Parameters
    ----------
    objects : int
        The maximum number of objects.
    distractors : path or tuple of paths
        Directories of other photographs to index as well, in a second test.
    network : str, optional
        The network whose features the index uses.
    """

    QUICK: ClassVar[Settings] = {"objects": 10}

    objects: Count = 2550
    distractors: str | Path | tuple[str | Path, ...] = ()
    network: str | None = None

    def run(self, data: PathLike | None, seed: int) -> Findings:
        """Index the UKBench photographs in `data`, and query with each of them."""
        if data is None or not Path(data).is_dir():
            raise GlancelabError(
                f"retrieval needs {format_option('data')}: a directory with UKBench's numbered "
                "photographs, four of each object."
            )
        records = gather_images(find_data_directory(data, "ukbench"))
        object_by_path = {
            _resolve_path(record.name): _parse_object_number(record.name) for record in records
        }
        objects = sorted(set(object_by_path.values()))[: self.objects]
        queries = [record for record in records if _parse_object_number(record.name) <= objects[-1]]
        distractor_sets: list[list[ImageRecord]] = [[]]
        if self.distractors:
            distractor_sets.append(gather_images(self.distractors))
        rows: list[Row] = []
        for distractors in distractor_sets:
            results = self._search_all(queries, distractors, seed)
            for method, key in _RANKING_KEYS.items():
                score, interval = _score_results(results, key, object_by_path)
                measure = (
                    f"Correct among the best 4; {len(queries):,} images and "
                    f"{len(distractors):,} distractors: {method}"
                )
                rows.append(Row(measure, None, score, interval, unit=""))
        summary = (
            f"{len(queries):,} photographs of {len(objects):,} objects. A query counts as its own "
            f"match; seed {seed}."
        )
        remarks = ["The whole set has 10,200 photographs; fewer are much easier."]
        title = "Finding the same object (Nistér and Stewénius 2006)"
        make_sections = partial(make_query_sections, results, _VIEWS_PER_OBJECT)
        return Findings("retrieval", title, summary, rows, remarks, make_sections)

    def _search_all(
        self, queries: list[ImageRecord], distractors: list[ImageRecord], seed: int
    ) -> pd.DataFrame:
        with tempfile.TemporaryDirectory() as directory, memoization_scope():
            index_path = Path(directory) / "index"
            index(queries + distractors, index_path, settings={"network": self.network}, seed=seed)
            return search(index_path, queries, top=20)


def _resolve_path(name: str) -> str:
    return str(Path(name).resolve())


def _parse_object_number(name: str) -> int:
    match = re.fullmatch(r"\D*(\d+)", Path(name).stem)
    if match is None:
        raise GlancelabError(
            f"{name}: each file name needs a number, and its object is that number divided by 4."
        )
    return int(match[1]) // _VIEWS_PER_OBJECT


def _score_results(
    results: pd.DataFrame, ranking_key: str, object_by_path: dict[str, int]
) -> tuple[float, tuple[float, float]]:
    """Return the mean count of correct top matches, and its 95% interval over objects."""
    truth = np.array([object_by_path[_resolve_path(name)] for name in results["image"]])
    hit_counts = np.zeros(len(truth), int)
    for row, matches in enumerate(results["matches"]):
        best = sorted(matches, key=itemgetter(ranking_key), reverse=True)[:_VIEWS_PER_OBJECT]
        hit_counts[row] = sum(object_by_path.get(match["image"]) == truth[row] for match in best)
    object_means = [hit_counts[truth == number].mean() for number in np.unique(truth)]
    bounds = (0, _VIEWS_PER_OBJECT)
    low, high = (
        compute_mean_interval(object_means, bounds=bounds) if len(object_means) > 1 else bounds
    )
    return float(hit_counts.mean()), (low, min(high, _VIEWS_PER_OBJECT))
