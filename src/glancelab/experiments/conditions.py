"""The `[[conditions]]` tables of an experiment file, and the cells that their lists expand to."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from glancelab.analysis.level_variables import DEGRADATION_VARIABLES, DURATION
from glancelab.errors import GlancelabError
from glancelab.experiments.staircase_rules import LevelStaircaseRule
from glancelab.stimuli.degradations import Amount, Degradation
from glancelab.validation.parameters import Fraction, Positive
from glancelab.validation.settings import Settings, setting

MAX_CELL_COUNT = 1000


def _check_distinct[Item](values: tuple[Item, ...]) -> tuple[Item, ...]:
    if not values or len(set(values)) < len(values):
        raise ValueError(f"a list needs one or more distinct values; got {list(values)}.")
    return values


def _get_factor_tag(value: object) -> str:
    return "list" if isinstance(value, list | tuple) else "value"


Value = TypeVar("Value")
# One value, or a list of the values of a factor.
Factor = Annotated[
    Annotated[Value, Tag("value")]
    | Annotated[tuple[Value, ...], AfterValidator(_check_distinct), Tag("list")],
    Discriminator(_get_factor_tag),
]


def _copy_setting(key: str) -> Any:  # Like `setting`, it is assigned to fields of every type.
    field = Degradation.model_fields[key]
    return Field(field.default, description=field.description, examples=field.examples)


def _format_factor(key: str, value: object) -> str:
    return f"{key}={value:.15g}" if isinstance(value, float) else f"{key}={str(value).lower()}"


@dataclass(frozen=True)
class ConditionCell:
    """One combination of the values that a condition lists.

    Attributes
    ----------
    name
        The value of the column `condition`: the condition's name, followed by the values of its
        factors other than `varies`, as in "noisy, upside_down=true".
    degradation
        The degradation of the photographs.
    factors
        The keys that have a list in the condition.
    varies, level
        The variable on the axis of the condition's curve, and its value. A staircase's cell has
        a level only after `with_level`.
    staircase
        The rule of the staircase that adapts `varies`, if there is one.
    """

    name: str = "intact"
    degradation: Degradation = Degradation()  # noqa: RUF009 (it is immutable)
    factors: tuple[str, ...] = ()
    varies: str | None = None
    level: float | None = None
    staircase: LevelStaircaseRule | None = None

    @property
    def columns(self) -> dict[str, Any]:
        """The trial-table columns that identify this cell."""
        columns: dict[str, Any] = {}
        if self.staircase:
            columns["staircase"] = self.name
        if self.varies:
            columns["varies"] = self.varies
        if self.level is not None:
            columns["level"] = self.level
        if self.staircase and self.staircase.method == "quest+":
            easiest, hardest = self.staircase.get_limits()
            columns |= {"quest_easiest": easiest, "quest_hardest": hardest}
        columns["condition"] = self.name
        return columns | {key: getattr(self.degradation, key) for key in self.factors}

    def matches_columns(self, columns: Mapping[str, object]) -> bool:
        """Return whether a trial's `columns` include this cell's."""
        return self.columns.items() <= columns.items()

    def with_level(self, level: float) -> ConditionCell:
        """Return this cell with `varies` set to `level`."""
        if self.varies in (None, DURATION):
            return replace(self, level=level)
        degradation = self.degradation.model_copy(update={str(self.varies): level})
        return replace(self, degradation=degradation, level=level)

    def get_duration(self, default_ms: float) -> float:
        """Return the exposure in milliseconds: a staircase's duration, or else `default_ms`."""
        return self.level if self.varies == DURATION and self.level else default_ms


INTACT_CELL = ConditionCell()


class Condition(Settings):
    """A named version of the photographs. Each list of values is a factor, and factors cross."""

    name: str = setting(
        "intact", "The value of the column `condition`.", min_length=1, max_length=100
    )
    match_spectrum: Factor[Literal["radial", "full"]] | None = _copy_setting("match_spectrum")
    match_luminance: Factor[Literal["mean", "histogram"]] | None = _copy_setting("match_luminance")
    low_pass: Factor[Positive] | None = _copy_setting("low_pass")
    high_pass: Factor[Positive] | None = _copy_setting("high_pass")
    phase_coherence: Factor[Fraction] = _copy_setting("phase_coherence")
    contrast: Factor[Amount] = _copy_setting("contrast")
    noise: Factor[Amount] = _copy_setting("noise")
    negative: Factor[bool] = _copy_setting("negative")
    upside_down: Factor[bool] = _copy_setting("upside_down")
    varies: Literal["low_pass", "high_pass", "phase_coherence", "contrast", "noise"] | None = (
        setting(
            None,
            "A list such as noise = [0.1, 0.2] makes one cell per value, and several lists are "
            "crossed. This key names the list that fills `level`. By default, the longest.",
            "noise",
        )
    )
    staircase: LevelStaircaseRule | None = Field(
        default=None, description="A staircase for this condition, in place of the design's."
    )

    @model_validator(mode="after")
    def _check_factors(self) -> Self:
        factors = self.get_factors()
        if self.cell_count > MAX_CELL_COUNT:
            raise ValueError(
                f"the lists make {self.cell_count:,} cells; the limit is {MAX_CELL_COUNT:,}."
            )
        if self.varies and self.varies not in factors:
            raise ValueError(
                f"varies = {self.varies!r} needs a list of values for {self.varies}. For a "
                "staircase, set varies in [conditions.staircase]."
            )
        return self

    def get_factors(self) -> dict[str, tuple[object, ...]]:
        """Return the values of each key that has a list, in the order of the degradations."""
        values = {key: getattr(self, key) for key in Degradation.model_fields}
        return {key: value for key, value in values.items() if isinstance(value, tuple)}

    @property
    def cell_count(self) -> int:
        """The number of combinations of the factors' values."""
        return math.prod(map(len, self.get_factors().values()))

    @property
    def needs_set(self) -> bool:
        """Whether the degradation depends on the whole image set."""
        return bool(self.match_spectrum or self.match_luminance)

    def list_cells(
        self, default_staircase: LevelStaircaseRule | None = None
    ) -> list[ConditionCell]:
        """Return one cell per combination of the factors' values."""
        factors = self.get_factors()
        staircase = self.staircase or default_staircase
        if staircase and staircase.varies in factors:
            raise GlancelabError(
                f"{self.name!r} has both a list and a staircase for {staircase.varies}. Remove one."
            )
        numeric_keys = [key for key in factors if key in DEGRADATION_VARIABLES]
        longest_key = max(numeric_keys, key=lambda key: len(factors[key]), default=None)
        varies = staircase.varies if staircase else self.varies or longest_key
        constants = {key: getattr(self, key) for key in Degradation.model_fields}
        cells = []
        for combination in product(*factors.values()):
            values: dict[str, Any] = dict(zip(factors, combination, strict=True))
            qualifiers = [_format_factor(key, values[key]) for key in values if key != varies]
            cell = ConditionCell(
                name=", ".join([self.name, *qualifiers]),
                degradation=Degradation(**(constants | values)),
                factors=tuple(factors),
                varies=varies,
                level=values.get(varies or ""),
                staircase=staircase,
            )
            cells.append(cell)
        return cells

    def to_cell(self) -> ConditionCell:
        """Return the only cell. Raise `GlancelabError` if there is a list."""
        if factors := self.get_factors():
            raise GlancelabError(
                f"conditions: {self.name!r} has a list for {next(iter(factors))}, which this "
                "paradigm does not expand. Use one [[conditions]] table per value, or iterate "
                "over `Paradigm.conditions`."
            )
        return self.list_cells()[0]
