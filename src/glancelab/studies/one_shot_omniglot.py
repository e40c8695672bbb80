"""Lake, Salakhutdinov and Tenenbaum (2015): 20-way one-shot classification of characters."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from glancelab.benchmark.datasets.omniglot import DATA_SET
from glancelab.benchmark.protocol import Split
from glancelab.compute.tasks import run_tasks
from glancelab.data.figures import bind_plot
from glancelab.data.image_records import open_images
from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError
from glancelab.models.deformable.model import DeformableModel
from glancelab.report.page import Block, EmbeddedFigure, Section
from glancelab.stats.accuracy import compute_group_accuracy_interval
from glancelab.studies.findings import Findings, Row

_PUBLISHED_ERRORS: Mapping[str, float] = {"people": 0.045, "Bayesian program learning": 0.033}
_TITLE = "Handwritten characters from one example (Lake et al. 2015)"
_RUN_COUNT = 20
_MAX_PLOTTED_ERRORS = 4


@dataclass(frozen=True, eq=False)
class OmniglotResult:
    """The outcome of each test image of the standard runs.

    Attributes
    ----------
    images, labels : ndarray of shape (stimuli,)
    splits : tuple of Split
        The rows of each run.
    is_correct : list of ndarray
        One array per run, which follows its test rows.
    """

    images: np.ndarray
    labels: np.ndarray
    splits: tuple[Split, ...]
    is_correct: list[np.ndarray]

    def make_rows(self) -> list[Row]:
        """Return the error rate beside each published one."""
        accuracies = np.array([run.mean() for run in self.is_correct])
        trial_counts = np.array([len(run) for run in self.is_correct])
        low, high = compute_group_accuracy_interval(accuracies, trial_counts)
        return [
            Row(
                f"Omniglot, error of deformable against {name}",
                published,
                float(1 - accuracies.mean()),
                (1 - high, 1 - low),
                comparable=len(self.splits) == _RUN_COUNT,
            )
            for name, published in _PUBLISHED_ERRORS.items()
        ]

    def make_blocks(self) -> list[Block]:
        """Return the explanations of the first test image and of the first errors."""
        errors = [
            (split, row)
            for split, is_correct in zip(self.splits, self.is_correct, strict=True)
            for row in split.test[~is_correct]
        ]
        first_trial = (self.splits[0], self.splits[0].test[0])
        blocks: list[Block] = []
        for split, row in [first_trial, *errors[:_MAX_PLOTTED_ERRORS]]:
            model = DeformableModel().fit(list(self.images[split.train]), self.labels[split.train])
            explanation = model.explain_prediction(self.images[row])
            caption = f"A character of {self.labels[row]}, labelled {explanation.label}."
            plot = bind_plot("plot_explanation", explanation)
            blocks.append(EmbeddedFigure(f"character {len(blocks) + 1}", plot, caption))
        return blocks


def evaluate_omniglot(data: PathLike | None) -> OmniglotResult:
    """Run `deformable` on the standard runs in `data`/omniglot, or on their download."""
    is_nested = data is not None and Path(data, "people", "omniglot").is_dir()
    human_data = DATA_SET.load(Path(str(data), "people") if is_nested else data)
    images = human_data.stimuli["image"].to_numpy()
    labels = human_data.stimuli["truth"].to_numpy(str)
    records = open_images(list(images))

    def score_run(split: Split) -> np.ndarray:
        model = DeformableModel().fit([records[row] for row in split.train], labels[split.train])
        return model.predict([records[row] for row in split.test]) == labels[split.test]

    cache_key = (DeformableModel(), records, labels)
    is_correct = list(run_tasks(score_run, human_data.splits, "Runs", cache_key))
    return OmniglotResult(images, labels, human_data.splits, is_correct)


def run_omniglot_study(data: PathLike | None) -> Findings:
    """Return the findings of the part "omniglot" alone."""
    result = evaluate_omniglot(data)
    summary = f"{len(result.splits)} runs of 20-way one-shot classification on Omniglot."
    remarks = ["The constants of `deformable` were chosen on other alphabets than these runs'."]

    def make_sections() -> list[Section]:
        return [Section(_TITLE, result.make_blocks())]

    return Findings("one-shot", _TITLE, summary, result.make_rows(), remarks, make_sections)


def add_omniglot_findings(findings: Findings, data: PathLike | None) -> Findings:
    """Append the part "omniglot" to `findings`, or a remark if its images are unavailable."""
    try:
        omniglot = run_omniglot_study(data)
    except GlancelabError as error:
        return replace(findings, remarks=[*findings.remarks, f"Omniglot is left out. {error}"])
    return replace(
        findings,
        summary=f"{findings.summary} {omniglot.summary}",
        rows=findings.rows + omniglot.rows,
        remarks=findings.remarks + omniglot.remarks,
        make_sections=lambda: findings.make_sections() + omniglot.make_sections(),
    )
