"""The days of a session, and the study on Prolific that belongs to each.

Prolific runs a multi-day design as one study per day, each with its own `STUDY_ID` and completion
code. A participant keeps their `PROLIFIC_PID`.
"""

from glancelab.errors import format_count
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.recruitment import Recruitment
from glancelab.experiments.trials import Page
from glancelab.lab.request_models import JoinRequest
from glancelab.lab.store import Store
from glancelab.observers.simulated import SimulatedObserver, Simulation, simulate_steps


def count_days(paradigm: Paradigm) -> int:
    """Return the number of days that a simulated observer's session spans."""
    observer = SimulatedObserver(paradigm, Simulation(), 0)
    steps = (run.step for run, _ in simulate_steps(paradigm, observer, 0))
    return 1 + sum(isinstance(step, Page) and step.kind == "day" for step in steps)


def check_completion_codes(paradigm: Paradigm, day_count: int) -> None:
    """Raise `GlancelabError` unless the completion codes suit a design of `day_count` days."""
    recruitment = paradigm.experiment.recruitment
    code_count = len(recruitment.completion_code)
    if code_count != day_count and (recruitment.prolific or recruitment.has_daily_codes):
        raise paradigm.make_error(
            "recruitment.completion_code",
            f"got {format_count(code_count, 'code')} for {format_count(day_count, 'day')}. Each "
            "day is its own study on Prolific, so list one code per day",
        )


def describe_prolific_problems(recruitment: Recruitment, day_count: int) -> list[str]:
    """Return the problems that `recruitment` causes for participants who come from Prolific."""
    problems = []
    if len(recruitment.completion_code) < day_count:
        problems.append(
            "Participants come from Prolific, and some days end without a completion code. List "
            f"{format_count(day_count, 'code')} in recruitment.completion_code."
        )
    if not recruitment.prolific:
        problems.append(
            "Participants come from Prolific, but visitors without an id are admitted too. Set "
            "recruitment.prolific = true to refuse them."
        )
    return problems


def get_current_day(store: Store, number: int) -> int:
    """Return the last day, counted from 1, that participant `number` has begun."""
    query = "SELECT count(*) FROM answers WHERE person = ? AND asked = 'day'"
    return 1 + store.db.execute(query, (number,)).fetchall()[0][0]


def find_study_day(store: Store, number: int, prolific_study: str | None) -> int | None:
    """Return the day for which participant `number` first opened `prolific_study`, if any."""
    query = "SELECT day FROM visits WHERE person = ? AND prolific_study = ?"
    records = store.db.execute(query, (number, prolific_study)).fetchall()
    return records[0]["day"] if records else None


def is_later_study(store: Store, prolific_study: str | None) -> bool:
    """Return whether `prolific_study` has been opened, and only for days after the first."""
    query = "SELECT coalesce(min(day), 1) FROM visits WHERE prolific_study = ?"
    return store.db.execute(query, (prolific_study,)).fetchall()[0][0] > 1


def add_visit(store: Store, number: int, request: JoinRequest, day: int) -> None:
    """Record that the Prolific study in `request` is participant `number`'s `day`."""
    record = number, request.prolific_study, request.prolific_session, day
    with store.begin_transaction():
        store.db.execute("INSERT INTO visits VALUES (?, ?, ?, ?)", record)
