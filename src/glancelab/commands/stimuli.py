"""The `stimuli` command: write a set of stimuli to a directory."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath

import pandas as pd

from glancelab import defaults
from glancelab.compute.workers import parallel_map, use_workers
from glancelab.data.images import decode_image, write_image
from glancelab.data.outputs import atomic_directory, write_text
from glancelab.data.paths import (
    PathLike,
    check_file_names,
    make_distinct_names,
    sanitize_file_name,
)
from glancelab.data.side_files import CONTACT_SHEET_FILE, SETTINGS_FILE, TABLE_FILE, VERSION_KEY
from glancelab.data.tables.csv_output import write_table
from glancelab.errors import GlancelabError, format_count
from glancelab.experiments.file import read_experiment
from glancelab.experiments.trials import Drawing
from glancelab.lab.prerendering import warn_of_clipping
from glancelab.observers.questions import list_distinct_questions
from glancelab.observers.simulated import iterate_planned_trials
from glancelab.report.page import make_data_uri
from glancelab.stimuli.base import Stimulus, StimulusKind
from glancelab.stimuli.registry import stimulus_kind
from glancelab.validation.options import format_option
from glancelab.version import __version__
lazy from glancelab.plots.canvas import encode_figure
lazy from glancelab.plots.images import plot_contact_sheet

MAX_IMAGES = 1_000_000
_MAX_SHEET_ROWS = 16
_MAX_SHEET_COLUMNS = 8


@dataclass(frozen=True, eq=False, repr=False)
class StimulusDirectory:
    """A written set of stimuli. It can be passed wherever an image set is expected.

    Attributes
    ----------
    directory : Path
        The output directory.
    table : pandas.DataFrame
        One row per image: its relative path `image`, its `label`, and the values sampled for it.
    """

    directory: Path
    table: pd.DataFrame

    def __fspath__(self) -> str:
        return str(self.directory / TABLE_FILE)

    def __repr__(self) -> str:
        return f"{format_count(len(self.table), 'image')} in {self.directory}"

    def _repr_html_(self) -> str:
        sheet = make_data_uri((self.directory / CONTACT_SHEET_FILE).read_bytes(), "png")
        return f'<img src="{sheet}" alt="Contact sheet">{self.table.head().to_html(index=False)}'


@dataclass(frozen=True)
class _DrawTask:
    subdirectory: str
    stem: str
    draw: Callable[[], Stimulus]


def make_stimuli(
    kind: PathLike,
    output: PathLike,
    *,
    count: int | None = None,
    settings: Mapping[str, object] | None = None,
    seed: int = defaults.SEED,
    jobs: int | None = None,
) -> StimulusDirectory:
    """Write one subdirectory of PNG files per class, a table of their values and a contact sheet.

    Parameters
    ----------
    kind : str or path
        A generator's name, as for `stimulus_kind`; or an experiment file, whose targets are
        written.
    output : path
        A new directory.
    count : int, optional
        Images per class: by default 60, or all of a generator's source images.
    settings : mapping, optional
        The generator's parameters.
    seed : int, default 0
        Determines the pixels.
    jobs : int, optional
        The number of worker threads. By default, one per core.

    Returns
    -------
    StimulusDirectory

    Examples
    --------
    >>> gl.make_stimuli("dots", "dot-images", count=2, settings={"disc": True})
    8 images in dot-images
    """
    metadata: dict[str, object] = {VERSION_KEY: __version__}
    if Path(kind).suffix.lower() == ".toml":
        if settings or count is not None:
            raise GlancelabError(
                f"An experiment file decides its own stimuli. Edit {kind}, and leave out "
                f"{format_option('settings' if settings else 'count')}."
            )
        tasks = _list_experiment_tasks(kind)
        metadata["experiment"] = Path(kind).name
    else:
        generator = stimulus_kind(str(kind), **(settings or {}))
        count = generator.default_count if count is None else count
        tasks = _list_generator_tasks(generator, count, seed)
        metadata |= {"kind": kind, "seed": seed, **generator.get_settings()}
    with use_workers(jobs), atomic_directory(output) as directory:
        table = _write_images(tasks, directory)
        write_table(directory / TABLE_FILE, table)
        _write_contact_sheet(tasks, table, directory)
        write_text(directory / SETTINGS_FILE, json.dumps(metadata, indent=1, default=str))
    return StimulusDirectory(Path(output), table)


def _list_generator_tasks(generator: StimulusKind, count: int, seed: int) -> list[_DrawTask]:
    image_count = sum(generator.count_images(label, count) for label in generator.labels)
    if not 1 <= image_count <= MAX_IMAGES:
        raise GlancelabError(
            f"{format_option('count')} should give 1 to {MAX_IMAGES:,} images; got {count}."
        )
    check_file_names(generator.labels, "class")
    return [
        _DrawTask(
            subdirectory=label,
            stem=generator.get_file_stem(label, index),
            draw=partial(generator.draw_stimulus, label, index, seed),
        )
        for label, index in generator.list_items(count)
    ]


def _render_target(target: Drawing, label: str, condition: str) -> Stimulus:
    pixels, rendered_values = target.render_pixels()
    values = {"condition": condition, "stimulus": target.name, "source_image": target.source}
    return Stimulus(label, pixels, values | rendered_values)


def _list_experiment_tasks(path: PathLike) -> list[_DrawTask]:
    """List each version of each target, exactly as participants get it, by condition and class."""
    tasks = {}
    for item in list_distinct_questions(iterate_planned_trials(read_experiment(path))):
        condition = {**item.trial.values, **item.question.values}.get("condition", "all")
        for target, label in zip(item.targets, item.labels, strict=True):
            subdirectory = f"{sanitize_file_name(condition)}/{sanitize_file_name(label)}"
            stem = sanitize_file_name(PurePath(target.source).stem or target.name)
            draw = partial(_render_target, target, label, condition)
            tasks[subdirectory, target.name] = _DrawTask(subdirectory, stem, draw)
    return [tasks[key] for key in sorted(tasks)]


def _write_images(tasks: list[_DrawTask], directory: Path) -> pd.DataFrame:
    """Draw and write each image, and return the table of their values."""
    stems = make_distinct_names(f"{task.subdirectory}/{task.stem}" for task in tasks)

    def write_stimulus(index: int) -> dict[str, object]:
        stimulus = tasks[index].draw()
        name = f"{stems[index]}.png"
        write_image(directory / name, stimulus.pixels)
        for suffix, contents in stimulus.files.items():
            (directory / name).with_suffix(suffix).write_bytes(contents)
        return {"image": name, "label": stimulus.label, **stimulus.values}

    rows = parallel_map(write_stimulus, range(len(tasks)), "Drawing", 8)
    warn_of_clipping(rows)
    return pd.DataFrame(rows)


def _write_contact_sheet(tasks: list[_DrawTask], table: pd.DataFrame, directory: Path) -> None:
    groups = list(table["image"].groupby([task.subdirectory for task in tasks], sort=False))
    rows = {
        group: [
            decode_image(directory / name, long_side=200) for name in names[:_MAX_SHEET_COLUMNS]
        ]
        for group, names in groups[:: math.ceil(len(groups) / _MAX_SHEET_ROWS)]
    }
    figure = plot_contact_sheet(rows)[0].figure
    (directory / CONTACT_SHEET_FILE).write_bytes(encode_figure(figure, "png"))
