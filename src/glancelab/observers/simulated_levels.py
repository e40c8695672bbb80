"""How simulated observers depend on the levels of degradations."""

import math
from collections.abc import Mapping

from glancelab.analysis.level_variables import DEGRADATION_VARIABLES, DURATION
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.trials import Columns

# The level at which the median observer perceives half of the stimuli. These are assumptions.
DEFAULT_THRESHOLDS = frozendict(
    low_pass=6.0, high_pass=24.0, phase_coherence=0.4, contrast=0.1, noise=0.4
)


class LevelModel:
    """The median observer's threshold, and a trial's strength, for a trial's columns.

    Where a degradation varies, its level is the strength. Each factor that is crossed with it
    multiplies the threshold by 1 + (that factor's threshold) / (its strength).

    Parameters
    ----------
    paradigm
        The design.
    threshold
        A strength. It belongs to the degradation that every cell varies, if there is one, and
        otherwise to `Question.strength`.
    thresholds
        Levels by degradation. They take precedence over `threshold`.
    """

    def __init__(
        self, paradigm: Paradigm, threshold: float | None, thresholds: Mapping[str, float]
    ) -> None:
        cells = paradigm.conditions
        varied = {cell.varies for cell in cells}
        factors = {key for cell in cells for key in cell.factors}
        self._thresholds = {
            name: variable.to_strength(thresholds.get(name, DEFAULT_THRESHOLDS[name]))
            for name, variable in DEGRADATION_VARIABLES.items()
            if name in varied | factors
        }
        self._own_threshold = threshold or paradigm.usual_threshold
        for name in self._thresholds.keys() - thresholds.keys():
            if threshold and varied == {name}:
                self._thresholds[name] = threshold
                self._own_threshold = paradigm.usual_threshold
        self._crosses_durations = len(set(paradigm.list_durations())) > 1

    def _get_degradation(self, columns: Columns) -> str | None:
        name = columns.get("varies")
        return name if name in self._thresholds else None

    def get_strength(self, columns: Columns, question_strength: float | None) -> float:
        """Return the strength of the varied degradation, or else the question's."""
        if name := self._get_degradation(columns):
            return DEGRADATION_VARIABLES[name].to_strength(columns["level"])
        return math.inf if question_strength is None else question_strength

    def to_level(self, columns: Columns, strength: float) -> float:
        """Convert `strength` to the unit of the varied degradation, if there is one."""
        name = self._get_degradation(columns)
        return DEGRADATION_VARIABLES[name].to_strength(strength) if name else strength

    def compute_threshold(self, columns: Columns) -> float:
        """Return the strength at which half of the stimuli are perceived."""
        varied = self._get_degradation(columns)
        threshold = self._thresholds[varied] if varied else self._own_threshold
        for name, factor_threshold in self._thresholds.items():
            if name != varied and name in columns:
                strength = DEGRADATION_VARIABLES[name].to_strength(columns[name])
                threshold *= 1 + factor_threshold / strength if strength else math.inf
        is_fixed_level = varied and "staircase" not in columns
        if is_fixed_level and self._crosses_durations and DURATION in columns:
            threshold *= 1 + self._own_threshold / columns[DURATION]
        return threshold
