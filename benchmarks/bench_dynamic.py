"""Simulating and fitting dynamic observers on one core, with the evidence already computed."""

import numpy as np

from benchmarks.harness import format_duration, measure_best_times, print_comparison, time_call
from glancelab.compute.workers import use_workers
from glancelab.observers.dynamic.displays import Stage, Viewing, compute_drifts, make_displays
from glancelab.observers.dynamic.estimation import estimate_dynamics
from glancelab.observers.dynamic.parameters import Dynamics
from glancelab.observers.dynamic.process import sample_effects, simulate_responses

DYNAMICS = Dynamics(gain=3.0, bound=0.45)
IMAGE_COUNT = 500
STEP_SECONDS = 0.001


def simulate_random_walks(displays, effects, indices, observers, rng):
    """Advance all undecided trials together in NumPy, by Euler steps of `STEP_SECONDS`."""
    gains, bound_factors, time_factors = np.exp(effects[observers]).T
    drifts = -np.diff(compute_drifts(DYNAMICS, displays))[indices, 0] * gains
    # Discrete steps overshoot the bound by this much on average.
    bounds = DYNAMICS.bound * bound_factors - 0.5826 * np.sqrt(STEP_SECONDS)
    times = rng.normal(DYNAMICS.non_decision_ms * time_factors, DYNAMICS.non_decision_sd_ms) / 1000
    choices = np.empty(len(indices), int)
    rows = np.arange(len(indices))
    positions = np.zeros(len(indices))
    elapsed = 0.0
    while len(rows):
        elapsed += STEP_SECONDS
        positions += drifts * STEP_SECONDS + np.sqrt(STEP_SECONDS) * rng.standard_normal(len(rows))
        is_done = np.abs(positions) >= bounds
        choices[rows[is_done]] = positions[is_done] < 0
        times[rows[is_done]] += elapsed
        rows, positions, drifts, bounds = (x[~is_done] for x in (rows, positions, drifts, bounds))
    is_lapse = rng.random(len(indices)) < DYNAMICS.lapse
    choices[is_lapse] = rng.integers(2, size=is_lapse.sum())
    times[is_lapse] = rng.exponential(DYNAMICS.lapse_time_ms / 1000, is_lapse.sum())
    return choices, times


def main():
    rng = np.random.default_rng(0)
    stages = [
        Stage(resolution, is_middle) for resolution in range(3) for is_middle in (True, False)
    ]
    margins = rng.normal(0.8, 0.6, (IMAGE_COUNT, len(stages)))
    viewings = [Viewing(duration_ms=20)] * IMAGE_COUNT
    displays = make_displays(stages, np.stack([margins, -margins], axis=2), viewings)

    def make_trials(observer_count):
        observers, indices = np.divmod(np.arange(observer_count * IMAGE_COUNT), IMAGE_COUNT)
        return sample_effects(DYNAMICS, observer_count, rng), indices, observers

    with use_workers(1):
        trials = make_trials(400)
        trial_count = len(trials[1])
        seconds, ((responses, _), (choices, times)) = measure_best_times(
            lambda: simulate_responses(DYNAMICS, displays, *trials, rng),
            lambda: simulate_random_walks(displays, *trials, rng),
            rounds=3,
        )
        note = (
            f"{trial_count / seconds[0] / 1e6:.1f} million trials a second; errors "
            f"{responses.choices.mean():.3f} and {choices.mean():.3f}; mean time "
            f"{responses.times.mean():.3f} and {times.mean():.3f} s"
        )
        job = f"Simulate {trial_count:,} trials"
        print_comparison(job, seconds[0], "NumPy random walks", seconds[1], note)
        responses, _ = simulate_responses(DYNAMICS, displays, *make_trials(14), rng)
        fit_seconds, _ = time_call(lambda: estimate_dynamics(displays, responses, Dynamics()))
        print(f"| Fit {len(responses):,} trials | {format_duration(fit_seconds)} | | | | |")
