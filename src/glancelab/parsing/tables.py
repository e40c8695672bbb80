"""A parse as tables and a label map, which number the regions from 1 and then the objects."""

import numpy as np
import pandas as pd

from glancelab.parsing.search import Parse
from glancelab.parsing.verification import Verdict


def make_label_map(parse: Parse) -> np.ndarray:
    """Return each pixel's `number` in the tables of regions and objects."""
    return np.where(parse.labels < 0, len(parse.region_models) - parse.labels, parse.labels + 1)


def tabulate_regions(parse: Parse) -> pd.DataFrame:
    """Return `number`, `model` and `area_fraction` for each visible region."""
    areas = np.bincount(parse.labels[parse.labels >= 0])
    return pd.DataFrame(
        {
            "number": np.arange(len(areas)) + 1,
            "model": parse.region_models,
            "area_fraction": areas / parse.labels.size,
        }
    )


def _make_verdict_row(verdict: Verdict, parse: Parse, scale: float) -> dict[str, object]:
    proposal = verdict.proposal
    corner = proposal.bounds[:2].clip(0)
    end = np.minimum(proposal.bounds[:2] + proposal.bounds[2:], parse.labels.shape[::-1])
    x, y, width, height = (scale * np.append(corner, end - corner)).round(1)
    return {
        "kind": proposal.kind,
        "label": proposal.label,
        "x": x,
        "y": y,
        "width": width,
        "height": height,
        "probability": verdict.probability,
        "bottom_up": proposal.score,
        "energy_change": proposal.energy,
        "rejected_because": verdict.rejection_reason,
    }


def tabulate_objects(parse: Parse, scale: float) -> pd.DataFrame:
    """Return the accepted proposals, numbered after the regions, with boxes times `scale`."""
    accepted = [verdict for verdict in parse.verdicts if verdict.is_accepted]
    return pd.DataFrame(
        {"number": number} | _make_verdict_row(verdict, parse, scale)
        for number, verdict in enumerate(accepted, len(parse.region_models) + 1)
    )


def tabulate_rejections(parse: Parse, scale: float) -> pd.DataFrame:
    """Return the rejected proposals, with boxes times `scale`."""
    rejected = [verdict for verdict in parse.verdicts if not verdict.is_accepted]
    return pd.DataFrame(_make_verdict_row(verdict, parse, scale) for verdict in rejected)
