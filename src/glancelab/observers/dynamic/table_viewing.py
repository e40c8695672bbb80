"""Reading viewing conditions from the columns of a trial table."""

import numpy as np
import pandas as pd

from glancelab.analysis.selection import compute_exposure_ms, get_column
from glancelab.data.tables.table import normalize_column_name
from glancelab.errors import GlancelabError
from glancelab.observers.dynamic.displays import Attention
from glancelab.observers.dynamic.observer import TableViewing
from glancelab.validation.options import format_entry

_FLAGS = dict.fromkeys(("1", "1.0", "true", "yes", "masked", "mask"), 1.0) | dict.fromkeys(
    ("0", "0.0", "false", "no", "unmasked", "none"), 0.0
)


def _find_column(trials: pd.DataFrame, name: str) -> pd.Series:
    """Return the column `name` in any spelling, or missing values."""
    key = normalize_column_name(name)
    matches = [column for column in trials if normalize_column_name(str(column)) == key]
    return get_column(trials, matches[0] if matches else name)


def _check_values(name: str, values: pd.Series, is_valid: pd.Series, expected: str) -> None:
    if len(invalid_values := values[values.notna() & ~is_valid]):
        raise GlancelabError(
            f"The column {name} must hold {expected}; got {str(invalid_values.iloc[0])!r}. Correct "
            "the value, or rename the column."
        )


def _read_numbers(trials: pd.DataFrame, name: str, default: float | None) -> pd.Series:
    values = compute_exposure_ms(trials) if name == "duration_ms" else _find_column(trials, name)
    numbers = pd.to_numeric(values, errors="coerce").astype(float)
    if name == "eccentricity":
        numbers = numbers.abs()
    if name in ("size_degrees", "timeout_ms"):
        _check_values(name, values, numbers > 0, "positive numbers")
    _check_values(name, values, numbers >= 0, "numbers that are not negative")
    return numbers if default is None else numbers.fillna(default)


def _read_masked(trials: pd.DataFrame) -> pd.Series:
    values = _find_column(trials, "masked")
    flags = values.astype(str).str.strip().str.lower().map(_FLAGS).astype(float)
    _check_values("masked", values, flags.notna(), "true or false")
    return flags


def _read_attention(trials: pd.DataFrame, eccentricities: pd.Series) -> np.ndarray:
    is_dual = _find_column(trials, "attention").astype(str).str.lower() == "dual"
    is_peripheral = (eccentricities > 0) | (trials["task"].astype(str) != "central")
    dual_roles = np.where(is_peripheral, Attention.PERIPHERAL, Attention.CENTRAL)
    return np.where(is_dual, dual_roles, Attention.SINGLE)


def read_table_viewing(
    trials: pd.DataFrame, defaults: TableViewing
) -> tuple[pd.DataFrame, list[str]]:
    """Return each trial's fields of `Viewing` except `is_go_no_go`, and notes on assumptions."""
    soas = _read_numbers(trials, "soa_ms", None)
    durations = _read_numbers(trials, "duration_ms", defaults.duration_ms).fillna(soas)
    masked = _read_masked(trials)
    if defaults.masked is not None:
        masked = masked.fillna(float(defaults.masked))
    notes = []
    if durations.isna().all():
        example = format_entry("settings", "duration_ms", 100)
        notes.append(f"The trials have no duration_ms, so viewing is unlimited. Set it: {example}.")
    # An SOA implies a mask, and glancelab's own paradigms mask their brief images by default.
    implies_mask = soas.notna() | trials["paradigm"].notna() & ("glancelab" in trials)
    if (is_assumed := masked.isna() & durations.notna()).any():
        is_masked = bool(implies_mask[is_assumed].any())
        notes.append(
            f"The trials have no column masked, and are taken as {'' if is_masked else 'un'}masked."
            f" Otherwise, set {format_entry('settings', 'masked', not is_masked)}."
        )
    masked = masked.fillna(implies_mask.astype(float)).astype(bool) & durations.notna()
    durations = durations.mask(masked & (soas < durations), soas)
    eccentricities = _read_numbers(trials, "eccentricity", defaults.eccentricity)
    viewing = pd.DataFrame(
        {
            "duration_ms": durations.fillna(np.inf),
            "mask_gap_ms": (soas - durations).fillna(0).where(masked, np.inf),
            "eccentricity": eccentricities,
            "width": _read_numbers(trials, "size_degrees", defaults.size_degrees),
            "attention": _read_attention(trials, eccentricities),
            "timeout_ms": _read_numbers(trials, "timeout_ms", defaults.timeout_ms).fillna(np.inf),
        }
    )
    return viewing, notes


def make_viewing_columns(viewing: np.ndarray) -> pd.DataFrame:
    """Return the columns from which `read_table_viewing` gets `viewing`, where they apply."""
    table = pd.DataFrame(viewing).replace(np.inf, np.nan)
    gaps = table["mask_gap_ms"]
    columns = {
        "duration_ms": table["duration_ms"],
        "masked": gaps.notna().where(table["duration_ms"].notna()),
        "soa_ms": (table["duration_ms"] + gaps).where((gaps > 0).any() & gaps.notna()),
        "timeout_ms": table["timeout_ms"],
    }
    if table["eccentricity"].any():
        columns |= {"eccentricity": table["eccentricity"], "size_degrees": table["width"]}
    if table["attention"].any():
        columns["attention"] = table["attention"].astype(bool).map({True: "dual", False: "single"})
    return pd.DataFrame(columns).dropna(axis=1, how="all")
