"""The stimulus variables that the column `varies` names, and whose values are in `level`."""

import math
from dataclasses import dataclass

DURATION = "duration_ms"


@dataclass(frozen=True)
class LevelVariable:
    """A non-negative variable. `label` is its axis label, with the unit."""

    label: str
    is_harder_when_higher: bool = False
    max_level: float = math.inf

    def to_strength(self, level: float) -> float:
        """Return `level`, or its reciprocal if higher is harder. The function is its inverse."""
        if not self.is_harder_when_higher:
            return level
        return 1 / level if level else math.inf


DEGRADATION_VARIABLES = frozendict(
    low_pass=LevelVariable("Low-pass cutoff (cycles per image)"),
    high_pass=LevelVariable("High-pass cutoff (cycles per image)", is_harder_when_higher=True),
    phase_coherence=LevelVariable("Phase coherence (fraction)", max_level=1),
    contrast=LevelVariable("Contrast (factor)"),
    noise=LevelVariable("Noise SD (black to white = 1)", is_harder_when_higher=True),
)
LEVEL_VARIABLES = frozendict({DURATION: LevelVariable("Duration (ms)"), **DEGRADATION_VARIABLES})
