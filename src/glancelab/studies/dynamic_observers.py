"""Dynamic observers as stand-ins for people, which are always labelled as simulated."""

from collections.abc import Mapping

import pandas as pd

from glancelab.analysis.results import Analysis
from glancelab.commands.run import run
from glancelab.data.paths import PathLike
from glancelab.experiments.paradigm import Paradigm
from glancelab.models.protocols import ModelSpec
from glancelab.observers.resolution import is_dynamic_observer
from glancelab.report.analysis import make_analysis_sections
from glancelab.studies.behavioural import summarize_methods
from glancelab.studies.findings import Findings, Row

_SHIPPED_ORIGIN = (
    "No parameter was fitted to the thesis' results. The latency, integration time and persistence "
    "were fitted to the masking data of Tang et al. (2018); one attention factor for each of the "
    "central and peripheral tasks to Matthews et al. (2018), with faces and discs pooled; and "
    "the decision parameters to Delorme et al. (2004). The stage weights, the retinal blur and the "
    "delay between stages are assumed."
)


def simulate_people(
    design: Paradigm | PathLike, model: ModelSpec, settings: Mapping[str, object], seed: int
) -> pd.DataFrame:
    """Return the trials of `model`'s dynamic observers, with the `observer_kind` "simulated"."""
    trials = run(design, model, dynamic=True, settings=settings, seed=seed)
    names = "simulated " + trials["observer"].astype(str)
    return trials.assign(observer=names, observer_kind="simulated").drop(columns="regime")


def make_simulated_findings(
    name: str, title: str, model: ModelSpec, analysis: Analysis, rows: list[Row], remarks: list[str]
) -> Findings:
    """Return findings that lead with `remarks`, and say where the parameters come from."""
    origin = _SHIPPED_ORIGIN
    if is_dynamic_observer(model):
        origin = (
            "The parameters are those of the given observer: `fit-observer` fitted the ones that "
            "its trials identify, and the others are the shipped ones."
        )
    disclaimer = (
        f"These observers are simulated by {analysis.trials['model'].dropna().iloc[0]}, and say "
        "nothing of people. Their classifiers learned the labels of the stimuli, not responses."
    )
    return Findings(
        name,
        f"{title}, on simulated observers",
        summarize_methods(analysis),
        [row.as_simulated() for row in rows],
        [*remarks, disclaimer, origin],
        lambda: make_analysis_sections(analysis),
        conclusion=remarks[0],
    )
