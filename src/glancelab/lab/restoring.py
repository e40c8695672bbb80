"""An experiment as its database records it: the same name, random draws, trials and pixels."""

import copy
import io
import json
import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from glancelab.compute.context import issue_warning, record_warnings
from glancelab.compute.random_log import RandomLog
from glancelab.data.databases import make_damage_error
from glancelab.errors import GlancelabError, format_count, format_list
from glancelab.experiments.paradigm import Paradigm, StoredDesign
from glancelab.experiments.trials import Drawing, Question, Trial
from glancelab.lab.design_changes import has_colliding_names, list_design_changes, match_image_names
from glancelab.lab.location import locate_database
from glancelab.lab.resuming import replay_session
from glancelab.lab.schema import KIND
from glancelab.lab.store import JsonObject, Row, Store, open_store
from glancelab.lab.trial_json import decode_trial
from glancelab.observers.simulated import iterate_planned_trials


def _restore_near_duplicates(paradigm: Paradigm, store: Store) -> frozenset[str]:
    """Return the near-duplicates that people's sessions exclude. Format 1 excludes none."""
    stored = frozenset[str](store.get_meta("near duplicates") or ())
    if included := paradigm.near_duplicates - stored:
        image_count = format_count(len(included), "test image")
        issue_warning(
            f"{paradigm.path}: the stored design includes {image_count} "
            "with a near-duplicate in design.training_images. Save the file under a new name to "
            "start a separate set of data that excludes near-duplicates."
        )
    return stored


def restore_paradigm(paradigm: Paradigm, store: Store) -> Paradigm:
    """Return `paradigm` with the experiment name, image names and random draws in `store`.

    Raises
    ------
    GlancelabError
        If people took part, and the design changed or the stored stimulus names collide. Without
        people other than pilots, a changed `paradigm` itself is returned.
    """
    changes = list_design_changes(store, paradigm)
    has_participants = bool(store.list_participants())
    is_change_refused = bool(changes) and store.count_non_pilots() > 0
    if is_change_refused and has_colliding_names(store, paradigm):
        raise GlancelabError(
            f"{paradigm.path}: {store.path.name} stores different stimuli under one name, because "
            "two image directories have the same name or one is shown at two sizes. People may "
            "have seen wrong images, so the study cannot be served or run. `export` and `analyze` "
            "read its answers; save the file under a new name to start a separate set of data."
        )
    if is_change_refused:
        raise GlancelabError(
            f"{paradigm.path}: {format_list(changes, 5)} changed after people took part. Undo "
            "that, or save the file under a new name to start a separate set of data. If those "
            "runs were pilots, mark them on the researcher's page before you edit the design."
        )
    if changes or store.get_meta("experiment") is None:
        return paradigm
    draws = store.get_draws(None)
    names = match_image_names(store.get_meta("images"), paradigm.get_image_digests()) or {}
    current_draws = paradigm.random_log.entries
    has_same_draws = all(draws.get(key, result) == result for key, result in current_draws.items())
    has_same_names = all(current == stored for current, stored in names.items())
    near_duplicates = paradigm.near_duplicates
    if has_participants:
        near_duplicates = _restore_near_duplicates(paradigm, store)
    if has_same_draws and has_same_names and near_duplicates == paradigm.near_duplicates:
        restored = copy.copy(paradigm)
        restored.random_log = RandomLog(current_draws | draws)
    else:
        stored_design = StoredDesign(RandomLog(draws), names, near_duplicates)
        # Reading the images a second time would repeat their warnings.
        with record_warnings(emit=False), stored_design.use_for_construction():
            restored = type(paradigm)(paradigm.experiment, paradigm.path)
    if has_participants:
        restored.name = store.get_experiment_name() or paradigm.name
    return restored


class StoredStimuli:
    """Substitutes stored pixels for a paradigm's rendering. Its drawings are thread-safe."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.names = store.get_stimulus_names()
        self._lock = threading.Lock()

    def _read_pixels(self, name: str) -> tuple[NDArray[np.uint8], Row]:
        with self._lock:
            stimulus = self._store.get_stimulus(name)
        if stimulus is None:
            raise make_damage_error(self._store.path, KIND, f"stimulus {name!r} is missing")
        try:
            with Image.open(io.BytesIO(stimulus["png"]), formats=["PNG"]) as image:
                return np.array(image), json.loads(stimulus["facts"])
        except (OSError, SyntaxError) as error:
            cause = f"stimulus {name!r} is not a valid PNG"
            raise make_damage_error(self._store.path, KIND, cause) from error

    def substitute_pixels(self, drawing: Drawing) -> Drawing:
        """Return `drawing`, with the stored pixels if there are any under its name."""
        is_stored = drawing.name in self.names
        draw = partial(self._read_pixels, drawing.name) if is_stored else drawing.draw
        original = drawing.original and self.substitute_pixels(drawing.original)
        return Drawing(drawing.name, draw, drawing.source, drawing.digest, original)

    def load_drawing(self, originals: Mapping[str, Drawing], fields: JsonObject) -> Drawing:
        """Return a stored trial's drawing. An original that nobody saw comes from `originals`."""
        name = fields["name"]
        original = fields["original"] and originals.get(fields["original"]["name"])
        draw = partial(self._read_pixels, name)
        return Drawing(name, draw, fields["source"], fields["digest"], original)

    def load_row_drawings(self, originals: Mapping[str, Drawing], row: Row) -> dict[str, Drawing]:
        """Return, by name, the stored stimuli that a trial-table `row` names."""
        sources = {value: value for value in row.values() if isinstance(value, str)}
        sources |= zip(row["stimulus"].split("|"), row["source_image"].split("|"), strict=False)
        drawings = {}
        for name in sources.keys() & self.names:
            draw = partial(self._read_pixels, name)
            original = originals.get(sources[name])
            source, digest = (original.source, original.digest) if original else ("", "")
            drawings[name] = Drawing(name, draw, source, digest, original)
        return drawings


def _rebuild_from_template(
    row: Row, template: Trial, question: Question, drawings: Mapping[str, Drawing]
) -> Trial | None:
    """Return `template` with the stimuli and choices of a stored `row`, if the row names them."""
    names = dict(zip(question.targets, row["stimulus"].split("|"), strict=False))
    names |= {layer: row.get(layer) for layer in question.samples.values()}
    lacks_category = question.category is not None and "category" not in row
    if lacks_category or not all(name in drawings for name in names.values()):
        return None
    layers = [
        replace(layer, content=drawings[names[layer.name]])
        for layer in template.layers
        if layer.name in names
    ]
    question = replace(
        question,
        options=tuple(filter(None, row["choices"].split("|"))),
        truth=row["truth"],
        category=row.get("category"),
        values={key: row[key] for key in question.values if key in row},
    )
    values = {key: row[key] for key in ("phase", *template.values) if key in row}
    return replace(template, layers=tuple(layers), questions=(question,), values=values)


def _rebuild_version_1_trials(
    paradigm: Paradigm,
    store: Store,
    participant: sqlite3.Row,
    rebuild_trial: Callable[[Row], Trial | None],
) -> Iterator[Trial | None]:
    """Replay a session as far as it matches, and rebuild its other test trials from their rows.

    Yield None for each row that cannot be rebuilt.
    """
    steps = replay_session(paradigm, store, participant).steps
    yield from (step for step in steps if isinstance(step, Trial))
    stored_indices = store.get_trials(participant["number"]).keys()
    for index, record in enumerate(store.list_answers(participant["number"])):
        if index >= len(steps) and index not in stored_indices:
            rows = store.decode_rows(record["rows"])
            yield from (rebuild_trial(row) for row in rows if row["phase"] == "test")


def _iterate_shown_trials(
    paradigm: Paradigm, store: Store, stimuli: StoredStimuli
) -> Iterator[Trial]:
    """Yield the planned trials of a restored `paradigm`, then each trial that was answered."""
    originals = {
        drawing.name: stimuli.substitute_pixels(drawing) for drawing in paradigm.list_photographs()
    }
    templates: dict[str, tuple[Trial, Question]] = {}
    for trial in iterate_planned_trials(paradigm):
        for drawing in trial.get_drawings():
            if drawing.original:
                originals[drawing.original.name] = drawing.original
        templates |= {question.task: (trial, question) for question in trial.questions}
        yield trial

    def rebuild_trial(row: Row) -> Trial | None:
        if row["task"] not in templates:
            return None
        drawings = stimuli.load_row_drawings(originals, row)
        return _rebuild_from_template(row, *templates[row["task"]], drawings)

    load_drawing = partial(stimuli.load_drawing, originals)
    missing_count = 0
    for participant in store.list_participants():
        encoded_trials = store.get_trials(participant["number"]).values()
        try:
            trials = [decode_trial(text, load_drawing) for text in encoded_trials]
        except (KeyError, TypeError) as error:
            raise make_damage_error(store.path, KIND, f"invalid trial: {error}") from error
        yield from trials
        if len(trials) == participant["trials"] + participant["voided"]:
            continue
        for rebuilt in _rebuild_version_1_trials(paradigm, store, participant, rebuild_trial):
            if rebuilt is None:
                missing_count += 1
            else:
                yield rebuilt
    if missing_count:
        issue_warning(
            f"{store.path}: {format_count(missing_count, 'question')} that people answered "
            "cannot be reconstructed from format 1, so the model may not receive their stimuli."
        )


@contextmanager
def open_shown_design(paradigm: Paradigm) -> Iterator[tuple[Paradigm, Iterator[Trial]]]:
    """Yield the paradigm and the trials that people get, with stored pixels where there are any.

    The trials are those of each slot, and whatever else people's answers led to. Their drawings
    read from the experiment's database, so they are valid only inside the block.
    """
    database = locate_database(paradigm.path, paradigm.experiment)
    if database.exists():
        with open_store(database) as store:
            restored = restore_paradigm(paradigm, store)
            if restored is not paradigm:
                stimuli = StoredStimuli(store)
                restored.transform_drawing = stimuli.substitute_pixels
                yield restored, _iterate_shown_trials(restored, store, stimuli)
                return
    yield paradigm, iterate_planned_trials(paradigm)
