"""The words and number formats with which tables and their columns are displayed.

CSV files, JSON and data frames keep the documented names that are the keys here.
"""

import re
from dataclasses import dataclass

from glancelab.report.number_text import (
    NumberFormat,
    format_coefficient,
    format_p_value,
    format_percent,
    make_fixed_format,
)

_ZERO_DECIMALS = make_fixed_format(0)
_ONE_DECIMAL = make_fixed_format(1)
_TWO_DECIMALS = make_fixed_format(2)
_THREE_DECIMALS = make_fixed_format(3)
_SNAKE_CASE_NAME = re.compile(r"\b\w+_\w+\b")


@dataclass(frozen=True)
class Column:
    """How a column is displayed.

    Attributes
    ----------
    label : str
        The header, with the unit.
    number_format : callable, optional
        By default, the format is chosen from the column's values.
    is_measure : bool, default True
        False for a column that identifies a row, such as a condition.
    """

    label: str
    number_format: NumberFormat | None = None
    is_measure: bool = True


def _make_key(label: str) -> Column:
    return Column(label, is_measure=False)


_COLUMNS = frozendict(
    # Identifiers.
    duration_ms=_make_key("Duration (ms)"),
    glance_ms=_make_key("Glance (ms)"),
    look_ms=_make_key("Look (ms)"),
    soa_ms=_make_key("SOA (ms)"),
    observer_kind=_make_key("Kind of observer"),
    regime=_make_key("Training regime"),
    truth=_make_key("True class"),
    varies=_make_key("Variable"),
    column=_make_key("Factor"),
    bin=_make_key("Speed quintile"),
    meaning=_make_key("Semantic attribute"),
    signal=_make_key("Signal class"),
    rule=_make_key("Correction"),
    true_model=_make_key("Generating model"),
    # Counts.
    observers=Column("Observers"),
    people=Column("People"),
    trials=Column("Trials"),
    images=Column("Images"),
    items=Column("Items"),
    rows=Column("Rows"),
    specimens=Column("Specimens"),
    values=Column("Values"),
    samples=Column("Samples"),
    parts=Column("Parts"),
    omitted=Column("Observers omitted"),
    n_correct=Column("Correct trials"),
    n_trials=Column("Trials"),
    n_responses=Column("Responses"),
    n_shared=Column("Shared trials", _ZERO_DECIMALS),
    max_trials=Column("Maximum trials"),
    pairs=Column("Pairs"),
    pairs_omitted=Column("Pairs omitted"),
    draws_undefined=Column("Undefined bootstrap draws"),
    both_correct=Column("Both correct"),
    only_first=Column("Only first correct"),
    only_second=Column("Only second correct"),
    both_wrong=Column("Both wrong"),
    shape=Column("Shape responses"),
    shape_or_texture=Column("Shape or texture responses"),
    neither=Column("Other responses"),
    no_conflict=Column("Trials without conflict"),
    voided=Column("Voided trials"),
    fast=Column("Responses too fast"),
    # Proportions.
    accuracy=Column("Accuracy", format_percent),
    people_accuracy=Column("People's accuracy", format_percent),
    model_correct=Column("Model's accuracy", format_percent),
    single=Column("Single-task accuracy", format_percent),
    dual=Column("Dual-task accuracy", format_percent),
    normalised=Column("Normalised accuracy", format_percent),
    hit_rate=Column("Hit rate", format_percent),
    false_alarm_rate=Column("False-alarm rate", format_percent),
    equal_error=Column("Equal error rate", format_percent),
    shape_bias=Column("Shape bias", format_percent),
    agreement=Column("Agreement", format_percent),
    lapse=Column("Lapse rate", format_percent),
    guess=Column("Guess rate", format_percent),
    power=Column("Power", format_percent),
    from_accuracy=Column("Identified from accuracy", format_percent),
    with_times=Column("Identified with response times", format_percent),
    on_time=Column("Exposures on time", format_percent),
    fraction_accurate=Column("Described accurately", format_percent),
    mismatched=Column("Mismatched baseline", format_percent),
    reported_indoor=Column("Reported as indoor", format_percent),
    reported_outdoor=Column("Reported as outdoor", format_percent),
    dwell_fraction=Column("Dwell time (of total)", format_percent),
    variance_fraction=Column("Variance explained", format_percent),
    largest_fraction=Column("Largest part (of area)", format_percent),
    area_fraction=Column("Area (of image)", format_percent),
    information=Column("Entropy removed", format_percent),
    lost=Column("Samples lost", format_percent),
    # Coefficients and tests.
    kappa=Column("Error consistency κ", format_coefficient),
    kappa_min=Column("Possible κ", format_coefficient),
    r=Column("Pearson's r", format_coefficient),
    rho=Column("Spearman's ρ", format_coefficient),
    ceiling=Column("Noise ceiling", format_coefficient),
    ceiling_low=Column("Noise ceiling", format_coefficient),
    area=Column("ROC area", format_coefficient),
    precision=Column("Precision", format_coefficient),
    recall=Column("Recall", format_coefficient),
    score=Column("Score", format_coefficient),
    probability=Column("Probability", format_coefficient),
    F=Column("F", _THREE_DECIMALS),
    d_prime=Column("Sensitivity d′", _TWO_DECIMALS),
    criterion=Column("Criterion", _TWO_DECIMALS),
    t=Column("t", _TWO_DECIMALS),
    t_drop=Column("t of the drop", _TWO_DECIMALS),
    df=Column("df"),
    p=Column("p", format_p_value),
    p_holm=Column("Holm-corrected p", format_p_value),
    p_drop=Column("p of the drop", format_p_value),
    p_dual_chance=Column("p of dual task against chance", format_p_value),
    log_likelihood=Column("Log likelihood (nats per trial)", _THREE_DECIMALS),
    gain=Column("Gain (nats per trial)", make_fixed_format(4)),
    difference=Column("Difference"),
    threshold=Column("Threshold"),
    width=Column("Width"),
    rating=Column("Rating", _TWO_DECIMALS),
    half_width=Column("Half-width of the 95% CI"),
    # Times and distances.
    rt=Column("Response time (s)", _THREE_DECIMALS),
    mean_rt=Column("Mean response time (s)", _THREE_DECIMALS),
    rt_single=Column("Single-task response time (s)", _THREE_DECIMALS),
    rt_dual=Column("Dual-task response time (s)", _THREE_DECIMALS),
    rt_ms=Column("Response time (ms)", _ZERO_DECIMALS),
    ms=Column("Equivalent exposure (ms)", _ZERO_DECIMALS),
    ms_per_item=Column("Slope (ms per item)", _ONE_DECIMAL),
    intercept_ms=Column("Intercept (ms)", _ZERO_DECIMALS),
    max_error_ms=Column("Largest timing error (ms)", _ONE_DECIMAL),
    refresh_hz=Column("Refresh rate (Hz)", _ONE_DECIMAL),
    seconds=Column("Length (s)", _TWO_DECIMALS),
    dwell_seconds=Column("Dwell time (s)", _TWO_DECIMALS),
    start=Column("Start (s)", _THREE_DECIMALS),
    end=Column("End (s)", _THREE_DECIMALS),
    amplitude=Column("Amplitude (°)", _TWO_DECIMALS),
    peak_speed=Column("Peak speed (°/s)", _ZERO_DECIMALS),
    error_degrees=Column("Error (°)", _TWO_DECIMALS),
    rms_distance=Column("RMS distance"),
    rms_error=Column("RMS error"),
    distance=Column("Distance"),
    distance_from_mean=Column("Distance from the mean"),
    x=Column("x"),
    y=Column("y"),
    bottom_up=Column("Bottom-up score"),
    **{
        f"q{percent}": Column(f"Decile {percent // 10} (s)", _THREE_DECIMALS)
        for percent in range(10, 100, 10)
    },
    # Remarks.
    not_told_from=Column("Not distinguishable from"),
    undefined=Column("Why undefined"),
    warnings=Column("Warnings"),
)
# The columns whose meaning depends on the table, by table name and column name.
_TABLE_COLUMNS = frozendict(
    {
        ("response time", "mean"): Column("Mean (s)", _THREE_DECIMALS),
        ("response time", "median"): Column("Median (s)", _THREE_DECIMALS),
        ("speed against accuracy", "rt"): Column("Median response time (s)", _THREE_DECIMALS),
        ("dwell and gain", "gain"): Column("Gain (of uncertainty)", format_percent),
        ("disagreements", "difference"): Column("Difference", format_percent),
        ("low-level controls", "value"): Column("Value", format_coefficient),
        ("people needed", "trials"): _make_key("Trials per person"),
        ("power", "trials"): _make_key("Trials per person"),
        ("power", "people"): _make_key("People"),
        ("model identification", "people"): _make_key("People"),
        ("fixations", "x"): Column("x (°)", _TWO_DECIMALS),
        ("fixations", "y"): Column("y (°)", _TWO_DECIMALS),
        ("fixations", "duration"): Column("Duration (s)", _THREE_DECIMALS),
        ("saccades", "duration"): Column("Duration (s)", _THREE_DECIMALS),
        ("scan path", "x"): Column("x (pixels)", _ONE_DECIMAL),
        ("scan path", "y"): Column("y (pixels)", _ONE_DECIMAL),
    }
)
_HEADINGS = frozendict(
    {
        "roc": "ROC curves",
        "for R": "Counts for a mixed model in R",
        "attributes": "Attributes described at each duration",
        "timing": "Display timing",
        "between means": "Distances between group means",
        "components": "Principal components",
        "means": "Mean shapes",
        "aligned": "Aligned landmarks",
        "jitter": "Jittered copies",
        "affine": "Affine copies",
        "rejected": "Rejected proposals",
        "fit": "Fitted pooling slope",
    }
)
_UNIT_SUFFIXES = frozendict(ms="ms", s="s", seconds="s", hz="Hz", degrees="°", px="pixels")


def capitalize_first(text: str) -> str:
    """Return `text` with a capital first letter; unlike `str.capitalize`, keep the others."""
    return text[:1].upper() + text[1:]


def lowercase_first(text: str) -> str:
    """Return a label for use within a sentence. An acronym, such as "ROC", keeps its case."""
    return text if text[1:2].isupper() else text[:1].lower() + text[1:]


def get_column_display(name: object, table_name: str = "") -> Column:
    """Return how the column `name` is displayed. An unlisted name is spelled out in words.

    Examples
    --------
    >>> get_column_display("mask_delay_ms").label
    'Mask delay (ms)'
    """
    name = str(name)
    if column := _TABLE_COLUMNS.get((table_name, name)) or _COLUMNS.get(name):
        return column
    if table_name == "information" and name != "fixation":
        # Each column is a scan path, named by its strategy or its observer.
        return Column(capitalize_first(name.replace("_", " ")), format_percent)
    if component := re.fullmatch(r"pc(\d+)", name):
        return Column(f"PC {component[1]}", make_fixed_format(4))
    stem, _, suffix = name.rpartition("_")
    if stem and suffix in _UNIT_SUFFIXES:
        name = f"{stem} ({_UNIT_SUFFIXES[suffix]})"
    return _make_key(capitalize_first(name.replace("_", " ").strip()))


def spell_out_name(name: object) -> str:
    """Return the label of the column `name`, for use within a sentence."""
    return lowercase_first(get_column_display(name).label)


def format_heading(table_name: str) -> str:
    """Return the heading of a table. Column names within it are spelled out.

    Examples
    --------
    >>> format_heading("accuracy by duration_ms")
    'Accuracy by duration (ms)'
    """
    heading = _SNAKE_CASE_NAME.sub(lambda match: spell_out_name(match[0]), table_name)
    return _HEADINGS.get(table_name) or capitalize_first(heading)
