"""A small version of each paradigm."""

import os
from pathlib import Path

import glancelab as gl

_PARADIGMS_WITH_IMAGES = (
    *("masked-choice", "gist", "dual-task", "abx", "go-no-go", "same-different"),
    *("odd-one-out", "rating", "visual-search", "trial-list"),
)


def write_trial_list(directory, images):
    """Write a list that shows two images of each class directory in `images`."""
    files = [file for path in sorted(Path(images).iterdir()) for file in sorted(path.iterdir())[:2]]
    path = directory / "listed-trials.csv"
    # Relative paths let a stored list move with its images.
    rows = [f"{os.path.relpath(file, directory)},50,{file.parent.name}\n" for file in files]
    path.write_text("image,duration_ms,answer\n" + "".join(rows), encoding="utf-8")
    return path


def write_experiment(directory, paradigm, images=None, **settings):
    """Write an experiment file and return its path. `__` in a setting's name stands for a dot."""
    settings = {key.replace("__", "."): value for key, value in settings.items()}
    path = directory / f"{paradigm.rpartition(':')[2]}.toml"
    if paradigm not in _PARADIGMS_WITH_IMAGES:
        images = None
    elif paradigm == "trial-list" and Path(images).is_dir():
        images = write_trial_list(directory, images)
    gl.new_experiment(paradigm, path, images=images, settings={"display.pixels": 96} | settings)
    return path
