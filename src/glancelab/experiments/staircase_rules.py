"""The settings of staircases in an experiment file."""

from typing import Literal, NamedTuple, Self

from pydantic import model_validator

from glancelab.analysis.level_variables import LEVEL_VARIABLES
from glancelab.validation.parameters import Positive
from glancelab.validation.settings import Settings, setting

VariableName = Literal[
    "duration_ms", "contrast", "phase_coherence", "noise", "low_pass", "high_pass"
]
_MAX_COUNT = 10_000


class _LevelRange(NamedTuple):
    start: float
    min_level: float
    max_level: float
    # The highest value that `max_level` may be set to.
    limit: float


_DEFAULT_RANGES = {
    "duration_ms": _LevelRange(start=150, min_level=4, max_level=1000, limit=600_000),
    "contrast": _LevelRange(start=0.5, min_level=0.002, max_level=1, limit=10),
    "phase_coherence": _LevelRange(start=0.9, min_level=0.01, max_level=1, limit=1),
    "noise": _LevelRange(start=0.1, min_level=0.005, max_level=5, limit=10),
    "low_pass": _LevelRange(start=24.0, min_level=0.5, max_level=128.0, limit=2048),
    "high_pass": _LevelRange(start=4.0, min_level=0.5, max_level=256.0, limit=2048),
}


class StaircaseRule(Settings):
    """The step sizes and the stopping rule of a staircase."""

    down: int = setting(
        3,
        "Consecutive correct responses before a harder level. 3 converges on 79% correct.",
        ge=1,
        le=_MAX_COUNT,
    )
    factor: float = setting(
        1.6,
        "The ratio of successive levels. Its square root applies from the second reversal.",
        gt=1,
        le=10,
    )
    reversals: int = setting(
        12, "The staircase stops after this many reversals.", ge=1, le=_MAX_COUNT
    )
    max_trials: int = setting(
        80, "The staircase stops after this many trials.", ge=1, le=_MAX_COUNT
    )

    @property
    def target_accuracy(self) -> float:
        """The accuracy at which steps up and down are equally likely (Levitt 1971)."""
        return float(0.5 ** (1 / self.down))


class LevelStaircaseRule(StaircaseRule):
    """A staircase on the duration or on a degradation of photographs."""

    varies: VariableName = setting(
        "duration_ms",
        "The adapted variable: duration_ms, contrast, phase_coherence, noise, low_pass or "
        "high_pass. A degradation is shown for the design's first duration.",
    )
    method: Literal["up-down", "quest+"] = setting(
        "up-down",
        "The procedure: up-down, or quest+, which runs max_trials trials and ignores down, factor "
        "and reversals.",
    )
    start: Positive | None = setting(
        None, "The first level. By default, an easy one; for quest+, the most informative.", 150
    )
    min_level: Positive | None = setting(
        None, "The lowest level. The default depends on the variable.", 8
    )
    max_level: Positive | None = setting(
        None, "The highest level. The default depends on the variable.", 500
    )

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        min_level, max_level = sorted_range = self._get_range()
        limit = _DEFAULT_RANGES[self.varies].limit
        if min_level >= max_level:
            raise ValueError(f"min_level must be below max_level; got {sorted_range}.")
        if max_level > limit:
            raise ValueError(
                f"max_level must be at most {limit:g} for {self.varies}; got {max_level:g}."
            )
        has_new_range = self.min_level or self.max_level or self.method == "quest+"
        if has_new_range and self.start and not min_level <= self.start <= max_level:
            raise ValueError(
                f"start must be between {min_level:g} and {max_level:g}; got {self.start:g}."
            )
        return self

    def _get_range(self) -> tuple[float, float]:
        default = _DEFAULT_RANGES[self.varies]
        return self.min_level or default.min_level, self.max_level or default.max_level

    def get_limits(self) -> tuple[float, float]:
        """Return the easiest and the hardest level."""
        min_level, max_level = self._get_range()
        if LEVEL_VARIABLES[self.varies].is_harder_when_higher:
            return min_level, max_level
        return max_level, min_level

    def get_start(self) -> float:
        """Return the first level of an up-down staircase."""
        min_level, max_level = self._get_range()
        return self.start or min(max(_DEFAULT_RANGES[self.varies].start, min_level), max_level)
