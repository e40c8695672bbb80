"""Compare `plan`'s power with the rejection rate of studies that are simulated and analysed.

Usage: python benchmarks/validate_planning.py IMAGE_DIRECTORY [STUDY_COUNT]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import glancelab as gl

CONDITIONS = [{"name": "same"}, {"name": "rotated", "upside_down": True}]
DESIGNS: dict[str, tuple[str, float, dict[str, object]]] = {
    "duration_ms": ("masked-choice", 1.4, {"staircase.varies": "duration_ms"}),
    "noise": ("masked-choice", 1.4, {"staircase.varies": "noise"}),
    "contrast, between observers": (
        "masked-choice",
        1.8,
        {"staircase.varies": "contrast", "between_people": ["condition"]},
    ),
    "shape-jnd": ("shape-jnd", 1.8, {"changes": ["jitter"], "views": ["same", "rotated"]}),
}


def validate_design(name: str, image_directory: str, study_count: int, path: Path) -> None:
    paradigm, cost, design = DESIGNS[name]
    if paradigm == "masked-choice":
        design = design | {"conditions": CONDITIONS}
        gl.new_experiment(paradigm, path, images=image_directory, settings=design)
    else:
        gl.new_experiment(paradigm, path, settings=design)
    settings = {"costs.rotated": cost}
    # The second row is the design's own length.
    planned = gl.plan(path, settings=settings)["people needed"].iloc[1]
    sample_size = int(planned["people"])
    trials = gl.run(path, "simulated", settings=settings | {"people": sample_size * study_count})
    study_numbers = (trials["observer"].str.split().str[-1].astype(int) - 1) // sample_size
    p_values = [
        gl.analysis.contrasts(study, "condition").query("measure == 'threshold'")["p"].item()
        for _, study in trials.groupby(study_numbers)
    ]
    rate = np.mean(np.array(p_values) < 0.05)
    standard_error = np.sqrt(rate * (1 - rate) / study_count)
    print(
        f"{name}: cost {cost}, {sample_size} people, planned {planned['power']:.2f}, "
        f"observed {rate:.2f} ± {standard_error:.2f}",
        flush=True,
    )


def main() -> None:
    study_count = int(sys.argv[2]) if len(sys.argv) > 2 else 100
    with tempfile.TemporaryDirectory() as directory:
        for index, name in enumerate(DESIGNS):
            validate_design(name, sys.argv[1], study_count, Path(directory) / f"{index}.toml")


if __name__ == "__main__":
    main()
