"""Tables exported by E-Prime's E-DataAid, from one session or a merged file."""

from glancelab.analysis.readers.eprime_objects import OBJECT_ATTRIBUTE, read_eprime_table
from glancelab.analysis.readers.protocol import ParsedFile, TrialFile


def _is_header(names: list[str]) -> bool:
    fields = {match["field"] for match in map(OBJECT_ATTRIBUTE.fullmatch, names) if match}
    is_complete_export = {"experimentname", "subject", "session"} <= set(names)
    # PsychoPy also has columns `NAME.rt`, and a script may add `NAME.acc`.
    is_psychopy = any(name.endswith((".thisn", ".keys")) for name in names)
    has_object = "cresp" in fields or {"acc", "rt"} <= fields
    return is_complete_export or (has_object and not is_psychopy)


class EDataAidReader:
    """Reads an export, with or without the file name or the type rows above its header."""

    name = "E-DataAid export"

    def recognize(self, file: TrialFile) -> bool:
        """Return whether the header has E-Prime's session columns or an input object's."""
        return file.has_header(_is_header)

    def read(self, file: TrialFile) -> ParsedFile:
        """Return one task for each input object that scores responses."""
        return read_eprime_table(file, file.read_table(_is_header, "E-DataAid's columns"))
