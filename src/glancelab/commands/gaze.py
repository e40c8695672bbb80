"""The `gaze` command: fixations and saccades in an eye tracker's file."""

from collections.abc import Mapping
from pathlib import Path

from glancelab.analysis.gaze_tables import describe_gaze_quality, tabulate_gaze_events
from glancelab.analysis.results import Analysis, AnalysisBuilder
from glancelab.commands.outputs import prepare_outputs, write_report
from glancelab.data.figures import bind_plot
from glancelab.data.paths import PathLike
from glancelab.errors import format_count
from glancelab.shape.gaze_files import load_gaze

_MAX_DRAWN_RECORDINGS = 6


def gaze(
    file: PathLike,
    *,
    columns: Mapping[str, str] | None = None,
    settings: Mapping[str, object] | None = None,
    output: PathLike | None = None,
    report: PathLike | None = None,
) -> Analysis:
    """Find the fixations and saccades in an eye tracker's export, or in a table of samples.

    Parameters
    ----------
    file : path
        The export or the table.
    columns, settings : mapping, optional
        As for `glancelab.shape.read_gaze`.
    output, report : path, optional
        A directory for the tables and figures, and an HTML page.

    Returns
    -------
    Analysis
        Its `reading` says how the file was read. Times are in seconds, and positions in degrees.

        - `recordings`: `recording`, `samples`, `seconds`, `lost` (a fraction), `fixations`,
          `saccades`, `dwell_seconds`, and any counts of the tracker's own events.
        - `fixations`: `recording`, `start`, `end`, `x`, `y`, `duration`.
        - `saccades`: `recording`, `start`, `end`, `amplitude`, `peak_speed`.

    Examples
    --------
    >>> import pandas as pd
    >>> samples = {"time_ms": range(0, 800, 4), "x_deg": [0] * 100 + [5] * 100, "y_deg": 0}
    >>> pd.DataFrame(samples).to_csv("samples.csv", index=False)
    >>> gl.gaze("samples.csv")["fixations"]["x"].round().tolist()
    [0.0, 5.0]
    """
    with prepare_outputs([file], report, output) as output_directory:
        data = load_gaze(file, columns, settings)
        recordings = [recording for recording in data.recordings if len(recording.seconds)]
        tables = tabulate_gaze_events(recordings)
        builder = AnalysisBuilder(f"Gaze: {Path(file).name}")
        builder.add_notes(describe_gaze_quality(data.reading))
        builder.add_table(
            "recordings",
            tables.recordings,
            "The first six are drawn; a circle's area is its dwell time.",
            is_main=True,
            draw=bind_plot("plot_gaze", recordings[:_MAX_DRAWN_RECORDINGS], tables.fixations),
        )
        caption = "In seconds on the file's clock, and degrees with y down."
        builder.add_table("fixations", tables.fixations, caption)
        caption = "In seconds, degrees, and degrees per second."
        builder.add_table("saccades", tables.saccades, caption)
        methods = (
            f"{format_count(len(recordings), 'recording')}. Saccades exceed 30°/s and five "
            "times the median speed; fixations last 40 ms or more."
        )
        result = builder.build(methods=methods, reading=data.reading)
        write_report(result, report, output_directory)
    return result
