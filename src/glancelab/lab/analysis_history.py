"""The served versions of the sections `analysis` and `exclusion`, which may change at any time."""

import time
from datetime import UTC, datetime

from glancelab.experiments.settings import Exclusion
from glancelab.lab.store import JsonObject, Store
from glancelab.validation.settings import validate_settings

_META_KEY = "analysis history"
_SECTIONS = ("analysis", "exclusion")


def read_analysis_history(store: Store) -> list[JsonObject]:
    """Return the versions, oldest first.

    Each has the two sections, the `time` at which it was first served, and `participant_count`, the
    number of participants other than pilots who had enrolled by then.
    """
    return store.get_meta(_META_KEY) or []


def get_initial_version(store: Store) -> JsonObject:
    """Return the sections as they were when the first participant other than a pilot enrolled."""
    history = read_analysis_history(store)
    if earlier_versions := [version for version in history if not version["participant_count"]]:
        version = earlier_versions[-1]
        analysis = version["analysis"]
    else:
        # The study began in a database without a history, and so without a plan.
        version = history[0] if history else store.get_meta("experiment")
        analysis = None
    exclusion = validate_settings(Exclusion, version["exclusion"], store.path)
    return {"analysis": analysis or {}, "exclusion": exclusion.model_dump(mode="json")}


def add_analysis_version(store: Store, settings: JsonObject) -> None:
    """Append the sections in an experiment's `settings`, unless they are the latest version."""
    history = read_analysis_history(store)
    sections = {name: settings.get(name) for name in _SECTIONS}
    if history and sections.items() <= history[-1].items():
        return
    version = {
        "time": datetime.fromtimestamp(time.time(), UTC).isoformat(),
        "participant_count": store.count_non_pilots(),
        **sections,
    }
    store.set_meta(_META_KEY, [*history, version])


def update_participant_counts(store: Store) -> None:
    """Recount each version's participants, after a change of which runs are pilots."""
    history = read_analysis_history(store)
    for version in history:
        timestamp = datetime.fromisoformat(version["time"]).timestamp()
        version["participant_count"] = store.count_non_pilots(joined_before=timestamp)
    store.set_meta(_META_KEY, history)
