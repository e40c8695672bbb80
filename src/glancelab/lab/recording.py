"""Recording an experiment's definition in its database."""

import hashlib

from glancelab.data.paths import make_relative_path
from glancelab.experiments.paradigm import Paradigm
from glancelab.lab.analysis_history import add_analysis_version, read_analysis_history
from glancelab.lab.design_changes import list_design_changes
from glancelab.lab.pilots import archive_pilots
from glancelab.lab.store import Store, encode_json
from glancelab.version import __version__


def record_experiment(store: Store, paradigm: Paradigm) -> str:
    """Store a restored experiment. Return the version of its texts, which may change."""
    text = paradigm.experiment.text
    texts = text.model_dump()
    for key in ("consent", "debrief"):
        texts[key] = text.catalog.translate_default(f"session.{key}", texts[key])
    text_version = "v" + hashlib.sha256(encode_json(texts).encode()).hexdigest()[:8]
    settings = paradigm.experiment.model_dump(mode="json", serialize_as_any=True)
    source_files = {
        name: make_relative_path(file, paradigm.path.parent)
        for name, file in paradigm.get_source_files().items()
    }
    is_new_design = not store.count_non_pilots() and bool(list_design_changes(store, paradigm))
    if is_new_design and store.list_participants():
        archive_pilots(store, paradigm.path)
    with store.begin_transaction():
        if is_new_design:
            store.db.execute("DELETE FROM people")  # These are previews and archived pilots.
            store.db.execute("DELETE FROM meta WHERE key = 'scorers'")
            store.db.execute("DELETE FROM stimuli")
            store.db.execute("DELETE FROM draws")
        stored_keys = store.get_draws(None).keys()
        draws = paradigm.random_log.entries
        store.add_draws(None, {key: draws[key] for key in draws if key not in stored_keys})
        paradigm.random_log.unsaved.clear()
        store.set_meta("name", paradigm.name)
        if not read_analysis_history(store) and store.count_non_pilots():
            # A migrated database has its earlier exclusion rules only here.
            add_analysis_version(store, store.get_meta("experiment"))
        add_analysis_version(store, settings)
        store.set_meta("experiment", settings)
        store.set_meta("images", paradigm.get_image_digests())
        store.set_meta("near duplicates", sorted(paradigm.near_duplicates))
        store.set_meta("files", source_files)
        store.set_meta("texts", (store.get_meta("texts") or {}) | {text_version: texts})
        store.set_meta("glancelab", sorted({*(store.get_meta("glancelab") or []), __version__}))
    return text_version
