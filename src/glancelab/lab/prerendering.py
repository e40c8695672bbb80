"""Rendering stimuli to PNG before a session needs them."""

import io
import json
from collections.abc import Iterable
from itertools import batched, chain

from PIL import Image

from glancelab.compute.context import issue_warning
from glancelab.compute.workers import map_chunks
from glancelab.experiments.trials import Drawing, Trial
from glancelab.lab.store import Row, StimulusRecord, Store, encode_json

_STIMULI_PER_TASK = 8
_STIMULI_PER_COMMIT = 64
_MAX_CLIPPED_FRACTION = 0.01


def encode_stimulus(drawing: Drawing) -> StimulusRecord:
    """Render `drawing` as a row of the table `stimuli`."""
    pixels, metadata = drawing.render_pixels()
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG", compress_level=3)
    return StimulusRecord(drawing.name, encode_json(metadata), buffer.getvalue())


def list_unique_drawings(trials: Iterable[Trial]) -> list[Drawing]:
    """Return one drawing per name in `trials`, in order of first use."""
    drawings = {drawing.name: drawing for trial in trials for drawing in trial.get_drawings()}
    return list(drawings.values())


def prerender_stimuli(store: Store, trials: list[Trial]) -> None:
    """Render and store the drawings of `trials` that `store` lacks."""
    stored_names = store.get_stimulus_names()
    missing = [d for d in list_unique_drawings(trials) if d.name not in stored_names]

    def encode_chunk(chunk: slice) -> list[StimulusRecord]:
        return [encode_stimulus(drawing) for drawing in missing[chunk]]

    chunks = map_chunks(encode_chunk, len(missing), _STIMULI_PER_TASK, "Drawing")
    # One long transaction would lock out readers while the images render.
    for batch in batched(chain.from_iterable(chunks), _STIMULI_PER_COMMIT, strict=False):
        with store.begin_transaction():
            store.add_stimuli(batch)
    warn_of_clipping(json.loads(text) for (text,) in store.db.execute("SELECT facts FROM stimuli"))


def warn_of_clipping(rows: Iterable[Row]) -> None:
    """Warn if `clipped`, the fraction of clipped pixels, exceeds 1% in any stimulus' row."""
    fractions = (row.get("clipped", 0) for row in rows)
    if excessive := [fraction for fraction in fractions if fraction > _MAX_CLIPPED_FRACTION]:
        issue_warning(
            f"Over {_MAX_CLIPPED_FRACTION:.0%} of the pixels are clipped to black or white in "
            f"{len(excessive):,} images (at most {max(excessive):.0%}); see the column `clipped`. "
            "A lower contrast reduces clipping."
        )
