"""Renninger's (2003) exposure curves, with dynamic observers in place of people."""

from dataclasses import dataclass
from typing import ClassVar

from glancelab.analysis import measures
from glancelab.analysis.results import AnalysisBuilder
from glancelab.analysis.selection import select_scored_trials
from glancelab.commands.analysis import analyze
from glancelab.data.figures import bind_plot
from glancelab.data.paths import PathLike
from glancelab.stats.equivalence import (
    EQUIVALENCE_MARGIN,
    Verdict,
    compare_with_margin,
    compare_with_reference,
)
from glancelab.stats.inference import compare_overlapping_samples
from glancelab.studies.behavioural import open_design_factory
from glancelab.studies.dynamic_observers import make_simulated_findings, simulate_people
from glancelab.studies.findings import Findings, Row, make_row
from glancelab.studies.image_samples import open_image_sample
from glancelab.studies.protocol import ModelSetting, Settings
from glancelab.studies.rapid_scenes import PUBLISHED_ACCURACY, add_category_levels
from glancelab.validation.parameters import Count


@dataclass(frozen=True)
class DynamicExposureStudy:
    """Two-choice accuracy on masked scenes, at each of the thesis' durations.

    Parameters
    ----------
    model : str or estimator
        The model that the observers see through, or a file of `fit_observer`.
    people : int
        The number of simulated observers.
    images : int
        The number of images per class. The model is cross-fitted on these alone.
    """

    QUICK: ClassVar[Settings] = {"model": "spectrum", "people": 8, "images": 6}

    model: ModelSetting = "timm/resnet18.a1_in1k"
    people: Count = 48
    images: Count = 20

    def _count_images(self, classes: list[str]) -> dict[str, int]:
        return dict.fromkeys(classes, self.images)

    def run(self, data: PathLike | None, seed: int) -> Findings:
        """Simulate observers on the class directories in `data`, or on the built-in images."""
        with (
            open_image_sample(data, self._count_images, seed) as sample,
            open_design_factory(sample, seed) as make_design,
        ):
            design = make_design("masked-choice", images_a_class=self.images)
            trials = simulate_people(design, self.model, {"people": self.people}, seed)
        builder = AnalysisBuilder.from_analysis(analyze(trials, seed=seed))
        scored_trials = add_category_levels(select_scored_trials(trials))
        for column in ("superordinate", "distinction"):
            table = measures.accuracy(scored_trials, [column, "duration_ms"])
            draw = bind_plot("plot_accuracy", table)
            builder.add_table(f"accuracy by {column}", table, "With 95% intervals.", draw=draw)
        rows = {}
        for record in measures.accuracy(scored_trials, "duration_ms").to_dict("records"):
            duration = record["duration_ms"]
            published = PUBLISHED_ACCURACY.get(duration)
            rows[duration] = make_row(f"Accuracy at {duration:g} ms", published, record, "accuracy")
        accuracies = scored_trials.pivot_table("correct", "observer", "duration_ms")
        # In the published design, each observer has one duration.
        longest, shortest = accuracies[[max(rows), min(rows)]].to_numpy().T
        rise = compare_overlapping_samples(longest, shortest)
        rise_row = make_row(
            f"Rise from {min(rows):g} to {max(rows):g} ms", None, rise, "difference"
        )
        remarks = [
            describe_rise(rise_row),
            *(describe_level(row) for row in rows.values() if row.published is not None),
        ]
        if data is None:
            remarks.append("The images are tiles of the built-in photographs, not scenes.")
        title = "Exposure curves (Renninger 2003)"
        return make_simulated_findings(
            "dynamic-exposure",
            title,
            self.model,
            builder.build(),
            [*rows.values(), rise_row],
            remarks,
        )


def describe_rise(row: Row) -> str:
    """Return the verdict on the thesis' finding that accuracy rises with exposure."""
    if row.interval is None:
        return "The rise with exposure is undefined: there are too few observers."
    verdict = compare_with_reference(row.interval, 0)
    if verdict is Verdict.HIGHER:
        return "Reproduced: accuracy rises with exposure."
    if verdict is Verdict.INCONCLUSIVE:
        return "Inconclusive: the interval allows both a rise with exposure and none."
    return "Failure: people's accuracy rose with exposure, and these observers' does not."


def describe_level(row: Row) -> str:
    """Return the verdict on one published accuracy."""
    assert row.published is not None and row.measured is not None
    # The thesis gives its accuracy only roughly, so the interval need not contain it.
    verdict = compare_with_margin(row.interval or (0, 1), row.published)
    label, relation = {
        Verdict.AGREES: ("Reproduced", "lies"),
        Verdict.INCONCLUSIVE: ("Inconclusive", "lies only partly"),
    }.get(verdict, ("Failure", "does not lie"))
    return (
        f"{label}: {row.measure.lower()} is {row.measured:.1%}, and its interval {relation} within "
        f"{100 * EQUIVALENCE_MARGIN:.0f} points of people's {row.published:.0%}."
    )
