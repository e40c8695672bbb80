"""The inputs that the entries of the analysis registry receive."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self, cast

import pandas as pd

from glancelab.analysis.confusions import confusion
from glancelab.analysis.design import clear_adaptive_levels, find_condition_columns
from glancelab.analysis.selection import select_varying_columns
from glancelab.analysis.settings import AnalysisSettings
from glancelab.analysis.stray_rows import drop_stray_rows
from glancelab.analysis.threshold_tables import FitOptions
lazy from glancelab.analysis.feature_files import FeatureFile
lazy from glancelab.analysis.resampling import Bootstrap


@dataclass(frozen=True, eq=False, kw_only=True)
class AnalysisContext:
    """What `analyze` and `compare` both provide.

    Attributes
    ----------
    test_trials : pandas.DataFrame
        The valid trials of the test phase.
    by : list of str
        The columns that the caller asked to group by.
    """

    test_trials: pd.DataFrame
    by: list[str]
    _cache: dict[object, object] = field(default_factory=dict, init=False, repr=False)

    def get_or_compute[Result](self, compute: Callable[[Self], Result]) -> Result:
        """Return `compute(self)`, cached, so that several entries can share one computation."""
        if compute not in self._cache:
            self._cache[compute] = compute(self)
        return cast(Result, self._cache[compute])

    def get_confusion(self, trials: pd.DataFrame) -> pd.DataFrame:
        """Return `confusion(trials)` for rows of `responses`, computed once per set of rows."""
        key = confusion, trials.index.to_numpy().tobytes()
        if key not in self._cache:
            self._cache[key] = confusion(trials)
        return cast(pd.DataFrame, self._cache[key])

    @cached_property
    def responses(self) -> pd.DataFrame:
        """`test_trials` without the rows in which a scorer judged a description."""
        return self.test_trials[self.test_trials["task"] != "score"]

    @cached_property
    def cell_columns(self) -> list[str]:
        """The columns that define a cell: `by`, and those that the design varies."""
        return list(dict.fromkeys([*self.by, *find_condition_columns(self.test_trials)]))

    @cached_property
    def design_responses(self) -> pd.DataFrame:
        """`responses` for `cell_columns`. A staircase is one cell, unless `by` splits it."""
        if {"level", "duration_ms"}.isdisjoint(self.by):
            return clear_adaptive_levels(self.responses)
        return self.responses

    @cached_property
    def _stray_row_result(self) -> tuple[pd.DataFrame, list[str]]:
        trials = self.design_responses
        return drop_stray_rows(trials, [*self.by, *select_varying_columns(trials, ["condition"])])

    @property
    def cell_responses(self) -> pd.DataFrame:
        """`design_responses` without stray rows, for means by cell."""
        return self._stray_row_result[0]

    @property
    def stray_row_notes(self) -> list[str]:
        """The notes on the rows that `cell_responses` omits."""
        return self._stray_row_result[1]


@dataclass(frozen=True, eq=False, kw_only=True)
class ExperimentContext(AnalysisContext):
    """The input of an analysis of one experiment. `all_trials` includes the invalid rows."""

    all_trials: pd.DataFrame
    settings: AnalysisSettings
    seed: int

    @property
    def split_columns(self) -> list[str]:
        """`cell_columns` without the stimulus level and duration."""
        return [name for name in self.cell_columns if name not in ("level", "duration_ms")]

    @property
    def fit_options(self) -> FitOptions:
        """The settings of psychometric fits."""
        settings = self.settings
        return FitOptions(
            guess=settings.guess, sigmoid=settings.sigmoid, log=settings.log, signed=settings.signed
        )

    @cached_property
    def has_pooled_group(self) -> bool:
        """Whether some group has more than one observer."""
        return self.responses["observer"].nunique() > self.responses["group"].nunique()


@dataclass(frozen=True, eq=False, kw_only=True)
class ComparisonContext(AnalysisContext):
    """The input of a comparison of models with people. `features` are by model name."""

    bootstrap: Bootstrap
    features: Mapping[str, FeatureFile]
