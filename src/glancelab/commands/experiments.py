"""The commands that create an experiment file, serve it, and export its data."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

lazy import pandas as pd

from glancelab import defaults
from glancelab.compute.workers import use_workers
from glancelab.data.outputs import atomic_directory, check_outputs, write_text
from glancelab.data.paths import PathLike, make_relative_path
from glancelab.errors import GlancelabError, make_unknown_name_error
from glancelab.experiments.embryo_design import make_embryo_settings, write_embryo_stimuli
from glancelab.experiments.file import (
    format_experiment,
    merge_settings,
    open_experiment,
    read_experiment,
    validate_experiment,
)
from glancelab.experiments.registry import get_paradigm_class
from glancelab.experiments.settings import Experiment
from glancelab.experiments.translation import add_strings_to_translate
from glancelab.observers.simulated import iterate_planned_trials
lazy from glancelab.lab.export import open_participant_trials, write_psych_ds
lazy from glancelab.lab.jspsych import write_jspsych
lazy from glancelab.lab.server import Server
lazy from glancelab.observers.discrimination import select_discriminating_images

_PRESETS = ("short", "published")


def draft_experiment(
    paradigm: str, path: Path, images: PathLike | None, settings: Mapping[str, object], seed: int
) -> Experiment:
    """Return the validated settings of a new experiment file at `path`, without writing it."""
    paradigm_class = get_paradigm_class(paradigm)
    overrides = dict(settings)
    preset = overrides.pop("preset", "short")
    if preset not in _PRESETS:
        raise make_unknown_name_error("preset", str(preset), _PRESETS)
    if images is not None:
        is_local = Path(images).exists()
        overrides["images"] = make_relative_path(images, path.parent) if is_local else str(images)
    values = {"paradigm": paradigm, "seed": seed}
    design = merge_settings(values, overrides).get("design", {})
    values = merge_settings(values, paradigm_class.get_preset(preset == "published", design, path))
    return validate_experiment(merge_settings(values, overrides), paradigm)


def _write_default_abx_stimuli(
    path: Path, overrides: dict[str, object], seed: int
) -> dict[str, object]:
    """Write digital embryos beside `path`, and return `overrides` with the settings to use them."""
    stimulus_directory = path.with_name(f"{path.stem}-stimuli")
    trials_per_test = 80 if overrides.get("preset") == "published" else 8
    overrides = make_embryo_settings(stimulus_directory.name, trials_per_test) | overrides
    # Validate first, so that invalid settings leave no directory behind.
    draft_experiment("abx", path, None, overrides, seed)
    with atomic_directory(stimulus_directory) as temporary_directory:
        write_embryo_stimuli(temporary_directory, seed)
    return overrides


def new_experiment(
    paradigm: str,
    output: PathLike,
    *,
    images: PathLike | None = None,
    discriminate: str | Sequence[Any] | None = None,
    settings: Mapping[str, object] | None = None,
    seed: int = defaults.SEED,
    jobs: int | None = None,
) -> dict[str, Any]:
    """Write a commented experiment file that runs without edits.

    Parameters
    ----------
    paradigm : str
        A built-in paradigm, such as "masked-choice", or "module:Class" for a custom one.
    output : str or path
        The TOML file to write. It must not exist.
    images : str or path, optional
        The labelled image set to show. Without it, "abx" generates digital embryos in a directory
        beside `output`.
    discriminate : str or sequence of two models, optional
        For "masked-choice": two models, as in "fisher,hmax". The design uses the images that one
        classifies correctly and the other incorrectly.
    settings : mapping, optional
        Values of the experiment file, by dotted key. `{"preset": "published"}` selects the
        published design instead of a short one.
    seed : int, default 0
        The seed of the trial order and of generated stimuli.
    jobs : int, optional
        The number of worker threads. The default is one per core.

    Returns
    -------
    dict
        `file` (the path written), `paradigm`, `trials` (per participant) and `slots` (the number of
        participants in one round of counterbalancing). With `discriminate`, also a summary of
        the selection.

    Examples
    --------
    >>> summary = gl.new_experiment("masked-choice", "glance.toml", images="photos")
    >>> summary["file"], summary["paradigm"]
    ('glance.toml', 'masked-choice')
    """
    path = Path(output)
    if path.exists():
        raise GlancelabError(f"{path} already exists. Name a new file, or delete that one first.")
    check_outputs((path, None))
    overrides = dict(settings or {})
    selection_summary: Mapping[str, object] = {}
    with use_workers(jobs):
        if paradigm == "abx" and images is None and "images" not in overrides:
            overrides = _write_default_abx_stimuli(path, overrides, seed)
        experiment = draft_experiment(paradigm, path, images, overrides, seed)
        design = open_experiment(experiment, path)
        if discriminate is not None:
            experiment, selection_summary = select_discriminating_images(design, discriminate, seed)
            design = open_experiment(experiment, path)
        trial_count = sum(1 for _ in iterate_planned_trials(design)) // design.slots
    design.warn_of_collisions()
    write_text(path, format_experiment(add_strings_to_translate(experiment), path.name))
    return {
        "file": str(path),
        "paradigm": paradigm,
        "trials": trial_count,
        "slots": design.slots,
        **selection_summary,
    }


def serve(experiment: PathLike, *, host: str = defaults.HOST, port: int = defaults.PORT) -> Server:
    """Start serving an experiment to browsers, in a background thread.

    Answers are stored in `NAME.lab.sqlite` beside the experiment file.

    Parameters
    ----------
    experiment : str or path
        The experiment file.
    host : str, default "127.0.0.1"
        The address to listen on. "0.0.0.0" accepts connections from other computers.
    port : int, default 8000
        The TCP port, or 0 for any free one.

    Returns
    -------
    Server
        The running server. Use it in a `with` block, or call its method `stop`.

    Examples
    --------
    >>> _ = gl.new_experiment("masked-choice", "glance.toml", images="photos")
    >>> with gl.serve("glance.toml", port=0) as server:
    ...     print(server.database.name)
    glance.lab.sqlite
    """
    paradigm = read_experiment(experiment)
    paradigm.warn_of_collisions()
    return Server(paradigm, host, port)


def export(
    experiment: PathLike, output: PathLike, *, jspsych: bool = False, jobs: int | None = None
) -> pd.DataFrame | None:
    """Write participants' data as a Psych-DS data set, without their ids.

    Parameters
    ----------
    experiment : str or path
        The experiment file.
    output : str or path
        The directory to write.
    jspsych : bool, default False
        Write the experiment itself instead, as a static jsPsych site. The design must be
        non-adaptive and last one day.
    jobs : int, optional
        The number of worker threads. The default is one per core.

    Returns
    -------
    pandas.DataFrame or None
        The trial table, with one row per response, or None with `jspsych`. Its columns include
        `observer`, `stimulus`, `truth`, `response`, `correct` and `rt` (in seconds).

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = gl.new_experiment("masked-choice", "glance.toml", images="photos")
    >>> gl.export("glance.toml", "site", jspsych=True)
    >>> Path("site/index.html").exists()
    True
    """
    with use_workers(jobs), atomic_directory(output) as temporary_directory:
        if jspsych:
            write_jspsych(read_experiment(experiment), temporary_directory)
            return None
        with open_participant_trials(experiment) as (store, trials):
            write_psych_ds(store, trials, temporary_directory)
    return trials
