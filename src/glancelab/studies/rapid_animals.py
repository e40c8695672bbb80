"""Delorme et al. (2004): detecting animals in a 20 ms flash, beside two theses' findings."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

import pandas as pd

from glancelab.analysis.results import Analysis
from glancelab.benchmark.datasets.registry import load_data_set
from glancelab.commands.analysis import compare
from glancelab.commands.run import run
from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError
from glancelab.models.adapters import resolve_models
from glancelab.report.studies.rapid_animals import make_animal_sections
from glancelab.stats.inference import estimate_mean
from glancelab.studies.findings import Findings, Row, make_row
from glancelab.studies.protocol import ModelSetting, Settings, find_data_directory
from glancelab.validation.options import format_option
from glancelab.validation.parameters import Count

# Fei-Fei's single task: an animal in a masked, peripheral photograph that is shown for 27 ms.
THESIS_ACCURACY = 0.76
THESIS_RESPONSE_TIME_MS = 491
# Renninger's texture model.
_TEXTURE_MODEL = "textons"


@dataclass(frozen=True)
class RapidAnimalsStudy:
    """People's accuracy and speed, and how closely cross-fitted models follow their errors.

    Parameters
    ----------
    models : str, estimator or tuple
        The models, which are cross-fitted on the photographs.
    model_settings : dict
        Their parameters, as `MODEL.KEY`.
    draws : int
        The number of bootstrap samples.
    """

    QUICK: ClassVar[Settings] = {"models": "spectrum", "draws": 200}

    models: ModelSetting = (_TEXTURE_MODEL, "hmax")
    model_settings: dict[str, object] = field(default_factory=dict)
    draws: Count = 2000

    def run(self, data: PathLike | None, seed: int) -> Findings:
        """Analyze the animal trials in `data`, and let the models answer them."""
        if data is None:
            raise GlancelabError(
                "rapid-animals needs the trials of Delorme et al. (2004): download ds002680, "
                "version 1.2.0, from openneuro.org into a directory named delorme2004, and give "
                f"that as {format_option('data')}."
            )
        models = resolve_models(self.models, self.model_settings)
        directory = find_data_directory(data, "delorme2004")
        published = load_data_set("animals", directory)
        people = published.trials
        assert people is not None
        answers = [
            run(people, model, stimuli=Path(directory, "stimuli"), name=name, seed=seed)
            for name, model in models.items()
        ]
        has_image = people["stimulus"].isin(published.stimuli["stimulus"])
        analysis = compare([people[has_image], *answers], draws=self.draws, seed=seed)
        rows = [*_make_people_rows(people), *_make_model_rows(analysis)]
        remarks = [
            _describe_people(people),
            *_describe_models(analysis),
            *analysis["error consistency"].attrs["notes"],
            "The models learn from the other four fifths of these photographs; people had no "
            "such training. Duplicated sessions and broken or repeated runs are left out.",
            "People's rates are means over people, which differ slightly from pooled rates.",
        ]
        summary = (
            f"{len(people):,} go/no-go trials of {people['observer'].nunique()} people (Delorme et "
            f"al. 2004). The models answer {len(published.stimuli):,} of the "
            f"{people['stimulus'].nunique():,} photographs; seed {seed}."
        )
        title = "Animals in a glance (Delorme et al. 2004)"
        return Findings(
            "rapid-animals",
            title,
            summary,
            rows,
            remarks,
            lambda: make_animal_sections(people, analysis),
        )


def _make_people_rows(trials: pd.DataFrame) -> list[Row]:
    """Return means over people."""
    is_target = trials["truth"] == "go"
    is_go = (trials["response"] == "go").astype(float)
    hit_times_ms = 1000 * trials["rt"].where(is_target)

    def make_mean_row(measure: str, values: pd.Series, published: float | None, unit: str) -> Row:
        means = values.astype(float).groupby(trials["observer"]).mean()
        estimate = estimate_mean(means, bounds=(0, 1) if unit == "%" else (0, float("inf")))
        return replace(make_row(measure, published, estimate, "mean", unit), comparable=False)

    return [
        make_mean_row("People: accuracy", trials["correct"], THESIS_ACCURACY, "%"),
        make_mean_row("People: hits", is_go.where(is_target), None, "%"),
        make_mean_row("People: false alarms", is_go.where(~is_target), None, "%"),
        make_mean_row("People: mean hit time", hit_times_ms, THESIS_RESPONSE_TIME_MS, "ms"),
        Row("People: median of all hit times", None, float(hit_times_ms.median()), unit="ms"),
    ]


def _make_model_rows(analysis: Analysis) -> list[Row]:
    rows = []
    for record in analysis["accuracy"].to_dict("records"):
        name = ", ".join(filter(None, (record["group"], record["regime"])))
        rows.append(make_row(f"Accuracy on the models' images: {name}", None, record, "accuracy"))
    for record in analysis["error consistency"].to_dict("records"):
        name = ", ".join(filter(None, (record["observer"], record["regime"])))
        rows.append(make_row(f"κ with people: {name}", None, record, "kappa", unit=""))
    return rows


def _describe_people(trials: pd.DataFrame) -> str:
    accuracy, _, _, hit_time, _ = _make_people_rows(trials)
    return (
        f"People are {accuracy.measured:.1%} correct, and their hits take {hit_time.measured:.0f} "
        f"ms. Fei-Fei's were {THESIS_ACCURACY:.0%} correct in {THESIS_RESPONSE_TIME_MS} ms, but "
        "her photographs were peripheral and masked, and these are central and unmasked."
    )


def _describe_models(analysis: Analysis) -> list[str]:
    """State for each model whether its κ with people is below people's with each other."""
    people, *models = analysis["error consistency"].to_dict("records")
    remarks = []
    for model in models:
        name = model["observer"]
        if pd.isna(model["low"] - people["low"]):
            continue
        values = f"κ = {model['kappa']:.2f} against {people['kappa']:.2f}"
        values += f"; the accuracies allow at most {model['kappa_max']:.2f}"
        if people["observer"] in model["not_told_from"].split(", "):
            remarks.append(f"These data cannot tell {name}'s errors from a person's ({values}).")
        elif model["kappa"] < people["kappa"]:
            remark = f"{name} shares people's errors less than people do ({values})."
            if name == _TEXTURE_MODEL:
                remark += (
                    " Renninger's finding that texture accounts for the first glance at a masked "
                    "scene does not extend to these unmasked animals."
                )
            remarks.append(remark)
    return remarks
