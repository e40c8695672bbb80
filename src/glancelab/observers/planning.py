"""The sample size that a design needs for a given statistical power."""

import numpy as np
import pandas as pd

from glancelab.analysis.caveats import Caveat
from glancelab.analysis.results import Analysis, AnalysisBuilder
from glancelab.compute.seeds import make_rng
from glancelab.data.figures import bind_plot
from glancelab.errors import GlancelabError
from glancelab.experiments.paradigm import Paradigm
from glancelab.observers.observer_pools import PlannedContrast, simulate_contrast
from glancelab.observers.power import STUDY_COUNT, estimate_power
from glancelab.observers.simulated import Simulation
from glancelab.validation.options import format_entry, format_option

SAMPLE_SIZES = (3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 200)


def check_power(power: float) -> None:
    """Raise an error unless `power` is between 0 and 1."""
    if not 0 < power < 1:
        raise GlancelabError(f"{format_option('power')} must be between 0 and 1; got {power}.")


def add_power_tables(
    builder: AnalysisBuilder, contrast: PlannedContrast, power: float, seed: int
) -> None:
    """Add the tables "people needed" and "power" of `plan_sample`."""
    rng = make_rng(seed, "studies")
    grid_rows = []
    required_rows = []
    for pool in contrast.pools:
        rows = [pool.columns | estimate_power(pool, size, rng) for size in SAMPLE_SIZES]
        grid_rows += rows
        reason = f"more than {SAMPLE_SIZES[-1]} are needed"
        if np.isnan(pool.scores).all():
            reason = "too few reversals for a threshold"
        fallback = dict.fromkeys(rows[0], np.nan) | pool.columns | {"undefined": reason}
        sufficient_rows = (row | {"undefined": ""} for row in rows if row["power"] >= power)
        required_rows.append(next(sufficient_rows, fallback))

    caption = f"The fewest people for a power of {power:.0%}, by mean test trials per person."
    builder.add_table("people needed", pd.DataFrame(required_rows), caption, is_main=True)
    power_table = pd.DataFrame(grid_rows)
    builder.add_table(
        "power",
        power_table,
        f"The half-width is that of the 95% interval for the difference in {contrast.measure}.",
        draw=bind_plot("plot_power", power_table),
    )


def plan_sample(
    paradigm: Paradigm, simulation: Simulation, by: str | None, power: float, seed: int
) -> Analysis:
    """Estimate the power of `analyze`'s t-test between the two most different levels of `by`.

    Parameters
    ----------
    paradigm
        The design. The measure is the threshold if it has staircases, and accuracy otherwise.
    simulation
        The assumed population and effect.
    by
        A trial-table column. If None, the one whose levels `simulation.costs` names.
    power
        The required power, between 0 and 1.
    seed
        Fixes the observers, the images' difficulties and the studies.

    Returns
    -------
    Analysis
        The tables "power" (`trials`, `people`, `power`, `half_width`; for staircases also
        `reversals` and `max_trials`) and "people needed" (its first sufficient row per length).
    """
    check_power(power)
    contrast = simulate_contrast(paradigm, simulation, by, seed)
    builder = AnalysisBuilder(f"Planning {paradigm.path.name}")
    add_power_tables(builder, contrast, power, seed)
    settings = simulation.model_dump(exclude={"people"}, exclude_none=True)
    methods = f"{describe_contrast(contrast, seed)} Their settings: {settings}."
    builder.add_note(methods)
    if contrast.column not in ("duration_ms", "level") and not simulation.costs:
        example = format_entry("settings", "costs.NAME", 1.5)
        builder.add_note(Caveat(f"State the effect that you expect, as in {example}."))
    return builder.build(methods=methods)


def describe_contrast(contrast: PlannedContrast, seed: int) -> str:
    """Return the methods sentences on the simulated effect and its test."""
    value_format = ".1%" if contrast.measure == "accuracy" else ".3g"
    first, second = (
        f"{mean:{value_format}} where {contrast.column} is "
        f"{format(level, 'g') if isinstance(level, float) else level}"
        for level, mean in zip(contrast.levels, contrast.means, strict=True)
    )
    test = "paired" if contrast.pools[0].is_within else "Welch's"
    return (
        f"Simulated observers' {contrast.measure} is {first}, and {second}. Each power is the "
        f"fraction of {STUDY_COUNT:,} simulated studies in which a two-sided t-test ({test}) on "
        f"{contrast.measure} gives p < 0.05, uncorrected (seed {seed})."
    )
