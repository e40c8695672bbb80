"""The settings of `analyze`."""

from typing import Annotated

from pydantic import Field

from glancelab.analysis.gist import ZeroPolicy
from glancelab.analysis.psychometric import Sigmoid
from glancelab.analysis.same_different import SameDifferentModel
from glancelab.analysis.signal_detection import CorrectionRule
from glancelab.validation.settings import Settings


class AnalysisSettings(Settings):
    """The keys of `analyze(settings=...)`."""

    # These four are passed to `thresholds`.
    guess: Annotated[float, Field(ge=0, lt=0.9)] | None = None
    sigmoid: Sigmoid = "normal"
    log: bool | None = None
    signed: bool = False
    # These two are passed to `detection`.
    rule: CorrectionRule = "log-linear"
    same_different: SameDifferentModel = "auto"
    # Passed to `attribute_curves`.
    zeros: ZeroPolicy = "drop"
    # For shape-learning: a directory with each person's tracker file, named after them.
    gaze: str | None = None
