"""The stimuli of a running server, cached so that a request need not read or encode them."""

import json

from glancelab.experiments.trials import Drawing
from glancelab.lab.messages import make_data_url
from glancelab.lab.prerendering import encode_stimulus
from glancelab.lab.store import Row, Store

_MAX_CACHED_BYTES = 2**27


class StimulusCache:
    """Reads stimuli from `store`, after rendering and storing any that it lacks."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._metadata: dict[str, Row] = {}
        # In least-recently-used order.
        self._urls: dict[str, str] = {}
        self._cached_bytes = 0

    def get_metadata(self, drawing: Drawing) -> Row:
        """Return the trial-table columns of `drawing`, whose pixels are stored after this call."""
        if drawing.name not in self._metadata:
            self.get_image_url(drawing)
        return self._metadata[drawing.name]

    def get_image_url(self, drawing: Drawing) -> str:
        """Return a `data:` URL of the stored pixels of `drawing`."""
        url = self._urls.pop(drawing.name, None)
        if url is None:
            url = make_data_url(self._load_png(drawing))
            self._cached_bytes += len(url)
        self._urls[drawing.name] = url
        while self._cached_bytes > _MAX_CACHED_BYTES:
            self._cached_bytes -= len(self._urls.pop(next(iter(self._urls))))
        return url

    def _load_png(self, drawing: Drawing) -> bytes:
        record = self._store.get_stimulus(drawing.name)
        if record is None:
            stimulus = encode_stimulus(drawing)
            with self._store.begin_transaction():
                self._store.add_stimuli([stimulus])
        name, metadata_json, png = record or stimulus
        self._metadata[name] = json.loads(metadata_json)
        return png
