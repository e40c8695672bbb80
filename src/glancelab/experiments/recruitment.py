"""The section `[recruitment]` of an experiment file."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from glancelab.validation.parameters import Positive
from glancelab.validation.settings import Settings, Several, setting

CompletionCode = Annotated[str, Field(pattern=r"^\w{1,40}$")]


class Recruitment(Settings):
    """The admission and scheduling of participants."""

    prolific: bool = setting(
        False, "Admit only visitors whose link has a Prolific id. It needs completion_code."
    )
    completion_code: Several[CompletionCode] = setting(
        (),
        "The code shown at the end, or a list of one code per day. Participants from Prolific are "
        "redirected there with it.",
        "C1A2B3C4",
    )
    max_people: Annotated[int, Field(ge=1, le=10_000)] = setting(
        1000, "The maximum number of participants who hold a slot."
    )
    abandoned_after_minutes: Positive = setting(
        30.0, "The time without an answer after which a counterbalancing slot is reassigned."
    )
    hours_between_days: Annotated[float, Field(ge=0, le=10_000)] = setting(
        12.0, "The minimum interval between the sessions of a multi-day design."
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_null_code(cls, values: object) -> object:
        """Accept null, which is how earlier databases store an unset `completion_code`."""
        if isinstance(values, dict) and values.get("completion_code") is None:
            return {**values, "completion_code": ()}
        return values

    @model_validator(mode="after")
    def _check_codes(self) -> Self:
        codes = self.completion_code
        if self.prolific and not codes:
            raise ValueError("prolific = true needs completion_code, which is not set.")
        if len(set(codes)) < len(codes):
            raise ValueError(f"completion_code must differ between days; got {list(codes)}.")
        return self

    @property
    def has_daily_codes(self) -> bool:
        """Whether each day has its own completion code, and so is its own study on Prolific."""
        return len(self.completion_code) > 1

    def get_completion_code(self, day: int, *, is_last_day: bool) -> str | None:
        """Return the code to show at the end of `day`, which counts from 1, if there is one."""
        codes = self.completion_code
        if is_last_day:
            return codes[-1] if codes else None
        return codes[day - 1] if day < len(codes) else None
