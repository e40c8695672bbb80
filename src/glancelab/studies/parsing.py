"""Image parsing by synthesis (after Tu et al. 2005), on composites with known contents."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy import optimize

from glancelab.compute.seeds import make_rng
from glancelab.compute.tasks import run_tasks
from glancelab.data.boxes import compute_iou_matrix
from glancelab.data.paths import PathLike
from glancelab.parsing.search import Parse, parse_image
from glancelab.report.studies.parsing import make_parse_sections
from glancelab.stats.accuracy import compute_accuracy_interval
from glancelab.stats.inference import estimate_proportion
from glancelab.stimuli.composites import FACE, TEXT, Composite, make_composite
from glancelab.studies.findings import Findings, Row
from glancelab.studies.protocol import Settings
from glancelab.validation.parameters import Count

_LABEL_BY_KIND = {"face": FACE, "text": TEXT}
# The intersection over union at which a proposal matches an object.
_MIN_OVERLAP = 0.5
# Large enough that the interval of pixel accuracy reflects only the variation between images.
_NOMINAL_PIXEL_COUNT = 10**6


@dataclass(frozen=True)
class ParsingStudy:
    """The pixel accuracy of parses, and the effect of verifying object proposals.

    Parameters
    ----------
    images : int
        The number of composites.
    """

    QUICK: ClassVar[Settings] = {"images": 3}

    images: Count = 40

    def run(self, data: PathLike | None, seed: int) -> Findings:
        """Parse generated composites; `data` is ignored."""
        truths = [
            make_composite(make_rng(seed, "composite", index)) for index in range(self.images)
        ]
        parses = list(run_tasks(parse_image, [truth.grey for truth in truths], "Parsing", ()))
        accuracies = list(map(compute_pixel_accuracy, parses, truths, strict=True))
        interval = None
        if len(accuracies) > 1:
            interval = compute_accuracy_interval(accuracies, [_NOMINAL_PIXEL_COUNT])
        rows = [Row("Pixel accuracy", None, float(np.mean(accuracies)), interval)]
        rows += _make_verification_rows(parses, truths)
        make_sections = partial(make_parse_sections, parses, accuracies)
        summary = (
            f"{self.images} composites of 320×240 pixels, with textures, faces, letters and "
            f"decoys; seed {seed}."
        )
        remarks = [
            "The slides give no numbers. The composites are our own, and the weights of the "
            "regions' energy were chosen on others like them.",
            "Their faces and their font are not among those that the models were fitted to. Their "
            "letters stand alone, which is harder than in a word.",
        ]
        title = "Parsing by synthesis (after Tu et al. 2005)"
        return Findings("parsing", title, summary, rows, remarks, make_sections)


def compute_pixel_accuracy(parse: Parse, truth: Composite) -> float:
    """Return the fraction of correctly labelled pixels.

    Regions are matched one to one. An object's pixel must belong to an object of the same kind.
    """
    is_region = (parse.labels >= 0) & (truth.labels >= 0)
    overlap_counts = np.zeros((parse.labels.max() + 1, truth.labels.max() + 1))
    np.add.at(overlap_counts, (parse.labels[is_region], truth.labels[is_region]), 1)
    region_hits = overlap_counts[optimize.linear_sum_assignment(-overlap_counts)].sum()
    # The label -n denotes the parse's nth object.
    kind_labels = np.array([0, *(_LABEL_BY_KIND[item.kind] for item in parse.objects)])
    predicted_kinds = kind_labels[np.maximum(-parse.labels, 0)]
    object_hits = np.sum((truth.labels < 0) & (predicted_kinds == truth.labels))
    return float((region_hits + object_hits) / parse.labels.size)


def _tabulate_proposals(parses: list[Parse], truths: list[Composite]) -> pd.DataFrame:
    """Return one row per proposal, which is true if it overlaps an object of its kind."""
    rows = []
    for image_index, (parse, truth) in enumerate(zip(parses, truths, strict=True)):
        is_face = truth.objects.labels == "face"
        for verdict in parse.verdicts:
            proposal = verdict.proposal
            objects = truth.objects[is_face == (proposal.kind == "face")]
            overlap = compute_iou_matrix(proposal.bounds[None].astype(float), objects.bounds)[0]
            is_match = overlap >= _MIN_OVERLAP
            rows.append(
                {
                    "image": image_index,
                    "object": (proposal.kind, *np.flatnonzero(is_match)[:1].tolist()),
                    "kind": proposal.kind,
                    "is_true": is_match.any(),
                    "is_accepted": verdict.is_accepted,
                    "has_correct_label": proposal.label.upper() in objects.labels[is_match],
                }
            )
    return pd.DataFrame(rows)


def _make_verification_rows(parses: list[Parse], truths: list[Composite]) -> list[Row]:
    proposals = _tabulate_proposals(parses, truths)
    is_true = proposals["is_true"]
    is_accepted = proposals["is_accepted"]
    is_accepted_letter = is_true & is_accepted & (proposals["kind"] == "text")
    object_indices = np.arange(sum(len(truth.objects) for truth in truths))
    # Several proposals can match one object.
    matched_objects = proposals[["image", "object"]]
    proposed_count = len(matched_objects[is_true].drop_duplicates())
    accepted_count = len(matched_objects[is_true & is_accepted].drop_duplicates())
    outcomes_by_measure = {
        "False proposals removed by verification": ~is_accepted[~is_true],
        "True proposals accepted": np.arange(proposed_count) < accepted_count,
        "Precision before verification": is_true,
        "Precision after": is_true[is_accepted],
        "Recall before verification": object_indices < proposed_count,
        "Recall after": object_indices < accepted_count,
        "Accepted letters read correctly, ignoring case": proposals["has_correct_label"][
            is_accepted_letter
        ],
    }
    rows = []
    for measure, outcomes in outcomes_by_measure.items():
        if len(outcomes):
            fraction, low, high = estimate_proportion(outcomes)
            rows.append(Row(f"{measure} ({len(outcomes)})", None, fraction, (low, high)))
    return rows
