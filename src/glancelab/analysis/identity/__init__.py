"""The one definition of when two rows have the same label, stimulus, observer or trial.

Readers parse each input into a `TrialSource`; `merge_sources` joins them into one trial table.
"""

from glancelab.analysis.identity.merging import MergedTrials, merge_sources
from glancelab.analysis.identity.sources import TrialSource

__all__ = ["MergedTrials", "TrialSource", "merge_sources"]
