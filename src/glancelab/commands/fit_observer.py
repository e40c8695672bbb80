"""The `fit-observer` command: a dynamic observer is fitted to people's trials."""

from collections.abc import Mapping
from dataclasses import replace

from glancelab import defaults
from glancelab.commands.analysis import Trials, list_inputs, read_trials
from glancelab.compute.context import record_warnings
from glancelab.compute.devices import use_device
from glancelab.compute.memo import memoization_scope
from glancelab.compute.workers import use_workers
from glancelab.data import output_kinds
from glancelab.data.outputs import check_outputs
from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError, make_unknown_name_error
from glancelab.models.protocols import ModelSpec
from glancelab.observers.dynamic.cross_validation import ObserverFit, fit_displays
from glancelab.observers.dynamic.observer import can_store_model
from glancelab.observers.dynamic.parameters import Dynamics
from glancelab.observers.dynamic.resolution import resolve_group, select_settings
from glancelab.observers.dynamic.tables import make_table_displays
from glancelab.observers.table_questions import make_table_questions, select_matching_rows
from glancelab.validation.options import format_entry, format_option
lazy from glancelab.report.observer_fit import make_fit_page

_OBJECTIVES = ("likelihood", "consistency")


def fit_observer(
    trials: Trials,
    stimuli: PathLike,
    model: ModelSpec,
    output: PathLike | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    where: Mapping[str, object] | None = None,
    name: str | None = None,
    objective: str = defaults.FIT_OBJECTIVE,
    cross_fit: bool = False,
    skip_bad: bool = False,
    report: PathLike | None = None,
    settings: Mapping[str, object] | None = None,
    seed: int = defaults.SEED,
    jobs: int | None = None,
    device: str | None = None,
) -> ObserverFit:
    """Fit a dynamic observer to people's choices and response times, and test it on other images.

    The model's readouts are cross-fitted on the images' labels, and the dynamics are fitted on
    people's responses. Parameters that the trials cannot identify keep their shipped values.

    Parameters
    ----------
    trials
        People's trials, in any form that `read_trials` takes. The optional columns `duration_ms`,
        `soa_ms`, `masked`, `eccentricity`, `size_degrees`, `attention` and `timeout_ms` give the
        viewing conditions. Without `rt`, the fit uses the choices alone.
    stimuli
        The directory of the images. `stimulus` values match its files by name.
    model
        A model's name, a Hugging Face name, a model file or an estimator.
    output
        A `.glance` file to write the observer to, for `run`.
    columns
        The column of each role, as for `read_trials`.
    where
        Fit only the trials with these values, such as ``{"condition": "animal"}``.
    name
        The observer's name. By default, "dynamic" and the model's name.
    objective
        "likelihood", or "consistency", which then tunes `precision` and the stage weights for the
        error consistency of sampled responses with people, at a cost in likelihood.
    cross_fit
        Use cross-fitted readouts at every stage, even if a network could answer zero-shot.
    skip_bad
        Leave out the trials whose image cannot be read.
    report
        An HTML file to write the parameters and plots to.
    settings
        Parameters of the model; viewing conditions that the table lacks, such as `duration_ms`;
        and parameters of the dynamics to hold fixed, such as `lapse`.
    seed
        Seeds the model and the folds.
    jobs
        The number of threads. By default, one per core.
    device
        The PyTorch device for deep networks, such as "cpu" or "cuda". By default, it is detected.

    Returns
    -------
    ObserverFit

    Raises
    ------
    GlancelabError
        If the fit does not converge. No file is then written.

    Examples
    --------
    >>> rows = gl.evaluate("photos", "spectrum", train=4).trials
    >>> people = gl.run(rows, "spectrum", stimuli="photos", dynamic=True)
    >>> fit = gl.fit_observer(people, "photos", "spectrum", "observer.glance")
    >>> fit.parameters.loc["latency_ms", "fixed"]
    'the trials have one exposure'
    """
    if objective not in _OBJECTIVES:
        raise make_unknown_name_error("objective", objective, _OBJECTIVES)
    settings = settings or {}
    if "people" in settings:
        raise GlancelabError("people is a setting of `run`; the fit uses the people of the trials.")
    inputs = list_inputs(trials)
    check_outputs(
        (output, output_kinds.OBSERVER_FILE), (report, output_kinds.REPORT), inputs=[*inputs, model]
    )
    with use_workers(jobs), use_device(device), memoization_scope():
        group = resolve_group(model, name=name, settings=settings, cross_fit=cross_fit, seed=seed)
        people = read_trials(inputs, columns)
        questions = make_table_questions(select_matching_rows(people, where or {}), stimuli)
        with record_warnings() as warnings:
            displays = make_table_displays(questions, group, skip_bad=skip_bad)
        overrides = select_settings(settings, Dynamics)
        fit = fit_displays(group, displays, overrides, tunes_consistency=objective == "consistency")
    notes = [*people.attrs["notes"], *questions.notes, *warnings, *fit.notes]
    if output is not None and not can_store_model(fit.observer.model):
        notes.append(
            f"{output} holds the parameters without the model. Give `run` the model, with "
            f"{format_option('dynamic', True)} and "
            f"{format_entry('settings', 'parameters', str(output))}."
        )
    fit = replace(fit, notes=tuple(notes))
    if output is not None:
        fit.observer.save(output)
    if report is not None:
        make_fit_page(fit).write(report)
    return fit
