"""Entries for data quality."""

from glancelab.analysis.contexts import ExperimentContext
from glancelab.analysis.data_quality import count_exclusions, timing_quality
from glancelab.analysis.entry import AnalysisEntry

TIMING = AnalysisEntry[ExperimentContext](
    key="timing",
    compute=lambda context: timing_quality(context.all_trials),
    caption="The timing is from the browser's frame times, not from a photodiode.",
)
EXCLUSIONS = AnalysisEntry[ExperimentContext](
    key="exclusions",
    compute=lambda context: count_exclusions(context.all_trials),
    caption="The rows that the experiment file's rules exclude.",
    is_main=True,
)
