"""The raw data of the model-vs-human toolbox (Geirhos et al. 2021) and of its predecessors."""

import re

from glancelab.analysis.readers.protocol import ParsedFile, TrialFile, TrialRows
from glancelab.analysis.readers.roles import find_columns_by_alias
from glancelab.data.tables.values import MISSING

_ROLES = {
    "truth": "category",
    "response": "object_response",
    "source_image": "imagename",
    "rt": "rt",
}
# A person's copy of an image name begins with the trial, experiment, person, condition and class.
_NAME_PREFIX = re.compile(r"^.*_(?!\d+\.\w+$)")
_TEXTURE = re.compile(r"^[A-Za-z]+\d+-([A-Za-z]+)\d+\.")
_EXPERIMENT = re.compile(r"(.+)_[^_]+_session[-_]")


def _is_header(names: list[str]) -> bool:
    has_observer = bool(find_columns_by_alias("observer", names))
    return has_observer and {"object_response", "category", "imagename"} <= set(names)


class ModelVsHumanReader:
    """Reads one observer's session. An observer whose name starts with `subject` is a person."""

    name = "model-vs-human"

    def recognize(self, file: TrialFile) -> bool:
        """Return whether the header has `object_response`, `category` and `imagename`."""
        return file.has_header(_is_header)

    def read(self, file: TrialFile) -> ParsedFile:
        """Return the trials, with the stimulus, texture and experiment taken from the names."""
        table = file.read_table(_is_header, "model-vs-human's columns")
        observers = table[find_columns_by_alias("observer", table.names)[0]]
        is_person = observers.str.lower().str.startswith("subject")
        kinds = is_person.map({True: "person", False: "model"})
        table = table.assign_column("observer_kind", kinds, "(from the observer's name)")
        images = table["imagename"].str.replace(_NAME_PREFIX, "", regex=True)
        table = table.assign_column("imagename", images)
        stimuli = images
        if "condition" in table:
            conditions = table["condition"].str.replace(r"^(-?\d+)[.,]0$", r"\1", regex=True)
            if set(conditions.str.lower()) <= {"0", *MISSING}:
                table = table.assign_column("condition", "")
            else:
                table = table.assign_column("condition", conditions)
                stimuli = (images + " " + conditions).str.strip()
        table = table.assign_column("stimulus", stimuli, "(imagename and condition)")
        textures = images.str.extract(_TEXTURE)[0]
        if textures.notna().all():
            table = table.assign_column("texture", textures)
        if experiment := _EXPERIMENT.match(file.path.name):
            table = table.assign_column("experiment", experiment[1], "(from the file name)")
        return ParsedFile([TrialRows(table, _ROLES)], time_unit="s")
