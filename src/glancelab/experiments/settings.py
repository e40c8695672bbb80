"""The sections of an experiment file that every paradigm shares."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from glancelab.analysis.plan_settings import AnalysisPlan
from glancelab.experiments.catalog import DEFAULT_LANGUAGE, Catalog, CatalogEntry, check_override
from glancelab.experiments.conditions import Condition
from glancelab.experiments.recruitment import Recruitment
from glancelab.stimuli.photographs import Side
from glancelab.validation.parameters import Fraction, Positive
from glancelab.validation.settings import Settings as Settings
from glancelab.validation.settings import Several
from glancelab.validation.settings import setting as setting

FORMAT_VERSION = 1
Milliseconds = Annotated[float, Field(gt=0, le=600_000)]
Degrees = Annotated[float, Field(gt=0, le=60)]
NonNegativeCount = Annotated[int, Field(ge=0, le=10_000)]
PositiveCount = Annotated[int, Field(ge=1, le=10_000)]
Name = Annotated[str, Field(min_length=1, max_length=100)]
Key = Annotated[str, AfterValidator(str.lower)]
_NAMED_KEYS = ("space", "enter", "arrowleft", "arrowright", "arrowup", "arrowdown")
# A language, and an optional script and region.
_LANGUAGE_TAG = re.compile(r"[A-Za-z]{2,3}(-[A-Za-z]{4})?(-([A-Za-z]{2}|[0-9]{3}))?")
# The keys that may change after data were collected.
_EDITABLE_KEYS = {"title", "text", "exclusion", "analysis", "recruitment"}


class Text(Settings):
    """The language, the texts that participants read, and the response keys."""

    language: str = setting(
        DEFAULT_LANGUAGE,
        "The participants' language: en, de, fr, es or zh (machine translations), or any other "
        "language tag together with [text.strings]. A title or text that still has its English "
        "default is shown in this language.",
    )
    direction: Literal["ltr", "rtl"] | None = setting(
        None, "The writing direction. By default, that of the language.", "rtl"
    )
    consent: str = setting(
        "You are invited to take part in a study of vision. Images will flash briefly on your "
        "screen; do not take part if flashing images affect you.\n\nWe record your answers, their "
        "timing and your screen's size, under a pseudonym. You may stop at any time.",
        "The consent form. Replace it with the text that your ethics board approved. If it is "
        "empty, no consent is requested.",
    )
    instructions: str | None = setting(
        None,
        "The text shown before the first trial. By default, the paradigm's instructions.",
        "Look at the cross.",
    )
    debrief: str = setting("Thank you. Your answers are saved.", "The text shown at the end.")
    keys: tuple[Key, ...] | dict[str, Key] = setting(
        (),
        "The response keys: a list from left to right, for the questions with that many options, "
        'or a table by option, as in { same = "s" }. A key is one character, or one of '
        f"{', '.join(_NAMED_KEYS)}.",
        ["d", "k"],
    )
    labels: dict[str, Name] = setting(
        {}, "The text of the response buttons, by option. The data are unaffected.", {"cat": "Cat"}
    )
    strings: dict[str, CatalogEntry] = setting(
        {},
        "Replacements for any other strings, by key. The manual lists the keys.",
        {"player.continue": "Next"},
    )

    @field_validator("language")
    @classmethod
    def _check_language(cls, language: str) -> str:
        if not _LANGUAGE_TAG.fullmatch(language):
            raise ValueError(
                f'it must be a language tag such as "de" or "pt-BR"; got {language!r}.'
            )
        return language

    @field_validator("keys")
    @classmethod
    def _check_keys(cls, keys: tuple[str, ...] | dict[str, str]) -> object:
        for key in keys.values() if isinstance(keys, dict) else keys:
            if key not in _NAMED_KEYS and (len(key) != 1 or key.isspace()):
                raise ValueError(
                    f"a key is one character, or one of {', '.join(_NAMED_KEYS)}; got {key!r}."
                )
        return keys

    @field_validator("strings", mode="before")
    @classmethod
    def _flatten_sections(cls, strings: object) -> object:
        """Accept `player.continue = ...` without quotes, which TOML reads as a nested table."""
        if not isinstance(strings, dict):
            return strings
        entries: dict[str, object] = {}
        for key, value in strings.items():
            if "." not in key and isinstance(value, dict):
                entries |= {f"{key}.{name}": entry for name, entry in value.items()}
            else:
                entries[key] = value
        return entries

    @field_validator("strings")
    @classmethod
    def _check_strings(cls, strings: dict[str, CatalogEntry]) -> dict[str, CatalogEntry]:
        for key, entry in strings.items():
            check_override(key, entry)
        return strings

    @property
    def catalog(self) -> Catalog:
        """The strings of `language`, with the replacements in `strings`."""
        return Catalog(self.language, self.strings)


class Display(Settings):
    """The format of the images, and the requirements on a participant's screen."""

    pixels: Side = setting(256, "The longer side of an image in pixels, for people and models.")
    colour: bool = setting(True, "If false, people and models receive greyscale photographs.")
    calibration: Literal["none", "card", "blind-spot", "monitor"] = setting(
        "none",
        "The conversion from degrees to pixels: none (assumed sizes), card (a bank card and "
        "distance_cm), blind-spot (a card and a measured distance), or monitor (width_cm and "
        "distance_cm).",
    )
    distance_cm: Annotated[float, Field(ge=10, le=1000)] = setting(
        57.0, "The viewing distance, from the eyes to the screen."
    )
    width_cm: Positive | None = setting(None, "The visible width of the monitor.", 52.0)
    full_screen: bool = setting(True, "Require full-screen mode. Leaving it voids the trial.")
    min_refresh_hz: Annotated[float, Field(ge=0)] = setting(
        50.0, "Screens with a lower refresh rate are refused."
    )
    min_width_px: NonNegativeCount = setting(800, "Narrower browser windows are refused.")
    allow_touch: bool = setting(False, "Admit devices that have no mouse or touchpad.")

    @model_validator(mode="after")
    def _check_monitor_calibration(self) -> Self:
        if self.calibration != "monitor":
            return self
        if self.width_cm is None:
            raise ValueError('calibration = "monitor" needs width_cm, which is not set.')
        if not self.full_screen:
            raise ValueError('calibration = "monitor" needs full_screen = true; got false.')
        return self


class Blocks(Settings):
    """The division of a session into blocks."""

    practice: NonNegativeCount = setting(4, "The number of practice trials, which give feedback.")
    size: PositiveCount = setting(40, "Trials per block, unless the paradigm defines its blocks.")
    breaks: bool = setting(True, "Offer a break between blocks.")
    feedback: bool = setting(False, "Show whether each test response was correct.")
    catch_trials: NonNegativeCount = setting(
        0, "Attention checks per block. Each names the response to give."
    )


class Exclusion(Settings):
    """The rules that mark participants and responses as unreliable."""

    min_accuracy: Fraction | None = setting(
        None, "A participant's minimum accuracy in test trials.", 0.6
    )
    min_catch_accuracy: Fraction = setting(
        0.75, "A participant's minimum accuracy in attention checks."
    )
    max_mistimed: Fraction | None = setting(
        None,
        "The maximum fraction of a participant's exposures that miss the planned frame count.",
        0.2,
    )
    must_finish: bool = setting(False, "Exclude participants who did not finish.")
    replaced: bool = setting(False, "Exclude participants whose slot was given to someone else.")
    fast_ms: Annotated[float, Field(ge=0)] = setting(
        100.0, "Faster responses are flagged in the column `fast`, but not excluded."
    )


class Experiment(Settings):
    """The contents of an experiment file."""

    format: Literal[1] = setting(FORMAT_VERSION, "The version of this file's format.")
    paradigm: str = Field(description="The name of a built-in paradigm, or package.module:Class.")
    title: Name = setting("A study of vision", "The title that participants see.")
    seed: Annotated[int, Field(ge=0)] = setting(0, "The seed of every order, noise and mask.")
    # A mapping at first; `check_experiment` replaces it with an instance of `Paradigm.Design`.
    design: Any = setting({}, "The settings that are specific to the paradigm.")
    conditions: Several[Condition] = setting(
        (Condition(),),
        "Versions of the photographs, one [[conditions]] table each. The degradations are applied "
        "at the final image size, in the order below.",
        min_length=1,
    )
    text: Text = setting(Text(), "The consent form, the instructions and the debriefing.")
    display: Display = setting(Display(), "The image format and the requirements on the screen.")
    blocks: Blocks = setting(Blocks(), "Practice, block length, breaks and attention checks.")
    exclusion: Exclusion = setting(
        Exclusion(), "Exclusion rules. Excluded participants are marked, never deleted."
    )
    analysis: AnalysisPlan = setting(
        AnalysisPlan(),
        "The analysis plan. The report marks changes to it, or to [exclusion], that were made "
        "after data collection began.",
    )
    recruitment: Recruitment = setting(Recruitment(), "Admission and scheduling of participants.")

    @model_validator(mode="after")
    def _check_condition_names(self) -> Self:
        names = [condition.name for condition in self.conditions]
        if len({name.casefold() for name in names}) < len(names):
            raise ValueError(f"conditions: names must be unique, ignoring case; got {names}.")
        return self

    def get_fixed_values(self) -> dict[str, object]:
        """Return, by dotted key, the values that must not change after data were collected."""
        values: dict[str, object] = {}
        for key, value in self.model_dump(mode="json", serialize_as_any=True).items():
            if key in _EDITABLE_KEYS:
                continue
            if isinstance(value, dict):
                values |= {f"{key}.{name}": item for name, item in value.items()}
            else:
                values[key] = value
        return values
