"""The `[analysis]` section of an experiment file, and its record in a trial table."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, StrictBool, model_validator

from glancelab.validation.parameters import Positive
from glancelab.validation.settings import Settings, Several, setting

# Holds a `PlanRecord` as JSON.
PLAN_COLUMN = "analysis_plan"
ColumnValue = StrictBool | float | str


class PlannedContrast(Settings):
    """A comparison between the values of one column of the trial table."""

    by: str = setting(
        "condition",
        "The column whose values are compared, such as condition, level or duration_ms.",
        min_length=1,
    )
    measure: Literal["accuracy", "rt", "threshold"] = setting(
        "accuracy", "The dependent measure: accuracy, rt or threshold."
    )
    levels: Several[ColumnValue] = setting(
        (), "Two values, compared as first minus second. By default, every pair.", ["a", "b"]
    )
    where: dict[str, ColumnValue] = setting(
        {}, "Use only the trials with these values, by column.", {"duration_ms": 67}
    )

    @model_validator(mode="after")
    def _check_levels(self) -> Self:
        if self.levels and not len(set(self.levels)) == len(self.levels) == 2:
            raise ValueError(f"levels must be two distinct values; got {list(self.levels)}.")
        return self


def _expand_column_name(value: object) -> object:
    return {"by": value} if isinstance(value, str) else value


class AnalysisPlan(Settings):
    """The contrasts and exclusions that `analyze` applies."""

    min_rt_ms: Positive | None = setting(
        None, "Exclude test responses faster than this, except in staircases.", 200
    )
    max_rt_ms: Positive | None = setting(
        None, "Exclude test responses slower than this, except in staircases.", 3000
    )
    exclude_observers: Several[str] = setting(
        (), "Exclude these values of the column `observer`.", ["p003"]
    )
    contrasts: Several[Annotated[PlannedContrast, BeforeValidator(_expand_column_name)]] = Field(
        default=(), description="The planned contrasts, one [[analysis.contrasts]] table each."
    )

    @model_validator(mode="after")
    def _check_rt_limits(self) -> Self:
        if self.min_rt_ms and self.max_rt_ms and self.min_rt_ms >= self.max_rt_ms:
            raise ValueError(
                f"min_rt_ms must be below max_rt_ms; got {self.min_rt_ms:g} and {self.max_rt_ms:g}."
            )
        return self


class PlanVersion(Settings):
    """`[analysis]`, and the values of `[exclusion]`, at one time."""

    analysis: AnalysisPlan = AnalysisPlan()
    exclusion: dict[str, JsonValue] = Field(default_factory=dict)

    @classmethod
    def from_experiment(cls, values: Mapping[str, object]) -> Self:
        """Select the plan from an experiment's JSON `values`, or from those two sections of it."""
        return cls.model_validate({key: values[key] for key in cls.model_fields if key in values})


class PlanRecord(Settings):
    """The plan when data collection began, and the `current` one if it differs."""

    initial: PlanVersion
    current: PlanVersion | None = None

    @property
    def latest(self) -> PlanVersion:
        """The version that applies to the analysis."""
        return self.current or self.initial


def make_plan_columns(
    current: Mapping[str, object], initial: Mapping[str, object] | None = None
) -> dict[str, str]:
    """Return the trial-table column that records an experiment's plan; empty if it has none.

    Parameters
    ----------
    current, initial
        The experiment's JSON values at present, and when data collection began. Only the keys
        "analysis" and "exclusion" are read. Without `initial`, the plan has not changed.
    """
    current_version = PlanVersion.from_experiment(current)
    initial_version = current_version if initial is None else PlanVersion.from_experiment(initial)
    is_changed = current_version != initial_version
    if not is_changed and current_version.analysis == AnalysisPlan():
        return {}
    record = PlanRecord(initial=initial_version, current=current_version if is_changed else None)
    return {PLAN_COLUMN: record.model_dump_json(exclude_defaults=True)}
