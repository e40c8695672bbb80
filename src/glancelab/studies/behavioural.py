"""Shared steps of the studies that analyze a lab's trials or, without them, simulated observers."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import pandas as pd

from glancelab.analysis.results import Analysis
from glancelab.analysis.selection import get_reference_kind
from glancelab.commands.experiments import draft_experiment
from glancelab.data.directories import find_images
from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError
from glancelab.experiments.file import open_experiment
from glancelab.experiments.paradigm import Paradigm
from glancelab.report.analysis import make_analysis_sections
from glancelab.studies.built_in_images import write_demo_images
from glancelab.studies.findings import Findings, Row
from glancelab.validation.options import format_option


class DesignFactory(Protocol):
    """Opens the published design of a paradigm."""

    def __call__(self, paradigm: str, **settings: object) -> Paradigm:
        """Return the design, with `settings` overriding the published ones."""


def contains_trials(data: PathLike) -> bool:
    """Return whether `data` holds trials, as opposed to images for simulated observers."""
    path = Path(data)
    if not path.is_dir() or (path / "dataset_description.json").exists():
        return True
    return not find_images(path, [])


@contextmanager
def open_design_factory(image_directory: PathLike | None, seed: int) -> Iterator[DesignFactory]:
    """Yield a factory of temporary designs on `image_directory`, or on the built-in images."""
    with tempfile.TemporaryDirectory() as directory:
        if image_directory:
            images = Path(image_directory)
        else:
            images = write_demo_images(Path(directory) / "tiles")

        def make_design(paradigm: str, **settings: object) -> Paradigm:
            path = Path(directory) / f"{paradigm}.toml"
            settings = {"preset": "published", **settings}
            return open_experiment(draft_experiment(paradigm, path, images, settings, seed), path)

        yield make_design


def get_required_table(analysis: Analysis, name: str, required_trials: str) -> pd.DataFrame:
    """Return the table `name`, or raise an error that describes the `required_trials`."""
    if name not in analysis.tables:
        raise GlancelabError(f"These trials hold no {required_trials}.")
    return analysis[name]


def summarize_methods(analysis: Analysis) -> str:
    """Return the first sentence of the methods paragraph."""
    return analysis.methods.partition(". ")[0] + "."


def make_findings(
    name: str, title: str, analysis: Analysis, rows: list[Row], remarks: list[str]
) -> Findings:
    """Return a study's findings, labelled as simulated if its observers were."""
    if get_reference_kind(analysis.trials) == "simulated":
        title = f"{title}, on simulated observers"
        disclaimer = (
            "These observers are simulated, with thresholds that we chose. The figures show that "
            "the design and its analysis work, and say nothing of people. Give your lab's trials "
            f"with {format_option('data')}."
        )
        remarks = [disclaimer, *remarks]
        rows = [row.as_simulated() for row in rows]
    summary = summarize_methods(analysis)
    return Findings(name, title, summary, rows, remarks, lambda: make_analysis_sections(analysis))
