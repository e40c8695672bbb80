"""Enrolling participants, and advancing their sessions step by step."""

import hashlib
import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from itertools import islice

from glancelab.compute.context import issue_warning
from glancelab.errors import format_list
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.runs import Run
from glancelab.experiments.trials import Answer, Page, Step, Trial
from glancelab.lab import days, messages
from glancelab.lab.admission import Admission
from glancelab.lab.errors import ParticipantError
from glancelab.lab.limits import MAX_STEPS, RateLimiter
from glancelab.lab.prerendering import prerender_stimuli
from glancelab.lab.recording import record_experiment
from glancelab.lab.request_models import ClientState, JoinRequest, SessionCredentials, Submission
from glancelab.lab.restoring import restore_paradigm
from glancelab.lab.resuming import compute_fingerprint, replay_session, resume_session
from glancelab.lab.stimulus_cache import StimulusCache
from glancelab.lab.store import JsonObject, Row, Store, encode_json, format_pseudonym
from glancelab.lab.trial_json import encode_trial
from glancelab.observers.simulated import iterate_planned_trials

# An open tab sends an answer or a heartbeat at least every ten seconds. A heartbeat only keeps
# other tabs out; it does not hold the participant's slot.
_HEARTBEAT_TIMEOUT_SECONDS = 15
_CODE_ALPHABET = "23456789abcdefghjkmnpqrstuvwxyz"
_CODE_LENGTH = 14


class Lab:
    """The sessions of one experiment. It is not thread-safe: a server uses a `CommitQueue`.

    A `number` is a participant's primary key, and a `participant` their row of the table `people`.
    """

    def __init__(self, paradigm: Paradigm, store: Store) -> None:
        paradigm = restore_paradigm(paradigm, store)
        self.paradigm = paradigm
        self.store = store
        self._recruitment = paradigm.experiment.recruitment
        trials = list(iterate_planned_trials(paradigm))
        self.day_count = days.count_days(paradigm)
        days.check_completion_codes(paradigm, self.day_count)
        self._text_version = record_experiment(store, paradigm)
        prerender_stimuli(store, trials)
        self.researcher_token = store.get_or_create_token("token")
        self.scorer_token = store.get_or_create_token("scorer token")
        self.admission = Admission(store, self._recruitment, paradigm.slots)
        self.preview_token = self.admission.preview_token
        self.stimuli = StimulusCache(store)
        self.study_info = messages.make_study_info(paradigm, trials) | {
            "id": store.get_or_create_token("id"),
            "day_count": self.day_count,
            "is_prolific": self._recruitment.prolific,
        }
        self.trials_per_session = len(trials) // paradigm.slots
        self._runs: dict[int, Run] = {}
        self._heartbeat_times: dict[int, float] = {}
        self._rate_limiter = RateLimiter(requests_per_second=30, burst_size=300)
        self._store_version_1_sessions()
        self._preload_sessions()

    def _preload_sessions(self) -> None:
        """Replay the sessions under way, whose browsers all retry at once after a restart."""
        timed_out_numbers = self.admission.list_timed_out_numbers()
        for participant in self.store.list_participants():
            is_paused = participant["resumes"] or participant["number"] in timed_out_numbers
            if not (participant["finished"] or is_paused):
                # A session that cannot be resumed is refused when its participant returns.
                with suppress(ParticipantError):
                    self._get_run(participant)

    def _store_version_1_sessions(self) -> None:
        """Store the draws and trials that format 1 lacks, while a replay still reproduces them."""
        diverged_names = []
        for participant in self.store.list_participants_without_trials():
            number = participant["number"]
            replay = replay_session(self.paradigm, self.store, participant)
            if replay.is_complete:
                for step in replay.steps:
                    self._save_stimuli(step)
                with self._save_draws(number, replay.run):
                    for index, step in enumerate(replay.steps):
                        self._save_trial(number, index, step)
            else:
                diverged_names.append(format_pseudonym(number))
        if diverged_names:
            issue_warning(
                f"{self.store.path}: the random order of {format_list(diverged_names, 5)} was not "
                "stored, and this NumPy generates another. Their answers are intact, but later "
                "trials and participants may get other images; see the column `realigned`."
            )

    @contextmanager
    def begin_batch(self) -> Iterator[None]:
        """Commit the block's calls together. On failure, discard their in-memory effects too."""
        log = self.paradigm.random_log
        unsaved_draws = dict(log.unsaved)
        draw_count = len(log.entries)
        heartbeat_times = dict(self._heartbeat_times)
        try:
            with self.store.begin_transaction():
                yield
        except BaseException:
            self._runs.clear()  # `_get_run` rebuilds them from the database.
            self._heartbeat_times = heartbeat_times
            self.stimuli = StimulusCache(self.store)
            log.unsaved = unsaved_draws | dict(islice(log.entries.items(), draw_count, None))
            raise

    @contextmanager
    def _save_draws(self, number: int, run: Run) -> Iterator[None]:
        """Commit the block's changes together with the random draws that `run` has made."""
        assert run.random_log is not None
        logs = {None: self.paradigm.random_log, number: run.random_log}
        with self.store.begin_transaction():
            for owner, log in logs.items():
                self.store.add_draws(owner, log.unsaved)
            yield
        for log in logs.values():
            log.unsaved.clear()

    def _save_stimuli(self, step: Step) -> None:
        """Store the pixels that the command `run` reads, even of a trial that was never sent."""
        if isinstance(step, Trial):
            for drawing in step.get_drawings():
                self.stimuli.get_metadata(drawing)

    def _save_trial(self, number: int, index: int, step: Step) -> None:
        if isinstance(step, Trial):
            self.store.add_trial(number, index, encode_trial(step))

    def _derive_code(self, consent_key: str) -> str:
        digest = hashlib.sha256(f"{self.researcher_token} {consent_key}".encode()).digest()
        return "".join(_CODE_ALPHABET[byte % len(_CODE_ALPHABET)] for byte in digest[:_CODE_LENGTH])

    def _is_open_in_other_tab(self, participant: sqlite3.Row, request: JoinRequest) -> bool:
        idle_seconds = time.time() - self._heartbeat_times.get(participant["number"], 0)
        is_open = idle_seconds < _HEARTBEAT_TIMEOUT_SECONDS and not participant["finished"]
        return is_open and participant["tab"] not in (request.tab, request.new_tab)

    def join_session(self, request: JoinRequest) -> JsonObject:
        """Resume or start a session, and return its code, a new tab id and its next step.

        An unknown `code`, or a visitor who may enrol and has not consented, gets
        `{"is_new": True}`. The Prolific link of a past day gets that day's `final_page`.
        """
        derived_code = None if request.consent is None else self._derive_code(request.consent)
        if request.prolific_pid:
            participant = self.store.find_participant("prolific_pid", request.prolific_pid)
        else:
            participant = self.store.find_participant("code", request.code or derived_code)
        if participant is None:
            if request.code and not request.prolific_pid and derived_code is None:
                return {"is_new": True}
            self.admission.check_visitor(request)
            has_daily_codes = self._recruitment.has_daily_codes
            # A newcomer would get the first day's code, which that study does not accept.
            if has_daily_codes and days.is_later_study(self.store, request.prolific_study):
                raise ParticipantError(HTTPStatus.FORBIDDEN, "server.later_day")
            if derived_code is None:
                return {"is_new": True}
            participant = self.admission.enrol_participant(
                request, derived_code, self._text_version
            )
        if (page := self._make_past_day_page(participant, request)) is not None:
            return {"final_page": page}
        is_retry = participant["code"] == derived_code
        if not is_retry and self._is_open_in_other_tab(participant, request):
            raise ParticipantError(HTTPStatus.CONFLICT, "server.already_open")
        return self._open_session(participant, request)

    def _make_past_day_page(
        self, participant: sqlite3.Row, request: JoinRequest
    ) -> JsonObject | None:
        """Return the last page of the day of `request.prolific_study`, if a later day has begun."""
        if not self._recruitment.has_daily_codes:
            return None
        number = participant["number"]
        day = days.find_study_day(self.store, number, request.prolific_study)
        if day is None or day >= days.get_current_day(self.store, number):
            return None
        catalog = self.paradigm.experiment.text.catalog
        return {
            "title": catalog.translate("session.day_end_title"),
            "text": catalog.translate("session.day_end"),
            "completion_code": self._recruitment.get_completion_code(day, is_last_day=False),
            "from_prolific": True,
        }

    def _open_session(self, participant: sqlite3.Row, request: JoinRequest) -> JsonObject:
        """Move a participant's session to the tab that sent `request`."""
        number = participant["number"]
        run = self._get_run(participant)
        tab = request.new_tab or secrets.token_urlsafe(12)
        if tab != participant["tab"]:
            self.admission.readmit_participant(participant)
            client_state = request.memory
            if client_state and client_state.tab != participant["tab"]:
                client_state = None
            self._resolve_interrupted_step(number, run, client_state)
            with self._save_draws(number, run):
                self.store.update_participant(number, {"returns": 1}, tab=tab, seen=time.time())
        self._heartbeat_times[number] = time.time()
        step_message = self._make_step_message(number, run)
        is_end_of_day = step_message["kind"] == "day"
        # Whether the link is that of the day after the last one begun.
        is_next_day = is_end_of_day and not step_message["wait_seconds"]
        if request.prolific_study and participant["prolific_pid"]:
            day = days.get_current_day(self.store, number)
            study_day = days.find_study_day(self.store, number, request.prolific_study)
            if study_day is None:
                study_day = day + is_end_of_day
                days.add_visit(self.store, number, request, study_day)
            is_next_day = study_day > day
        if is_next_day:
            step_message["completion_code"] = None
        return {"code": participant["code"], "tab": tab, "step": step_message}

    def _resolve_interrupted_step(self, number: int, run: Run, state: ClientState | None) -> None:
        """Record the browser's pending answer, and void a trial that it may have displayed."""
        if state and state.pending and state.pending.index == run.index:
            self._record_answer(number, run, state.pending.answer)
        if isinstance(run.step, Trial) and (state is None or state.begun >= run.index):
            self._record_answer(number, run, Answer(void_reason="reload"))

    def _authenticate_participant(self, credentials: SessionCredentials) -> sqlite3.Row:
        """Return the participant with these `credentials`, and update their heartbeat time."""
        participant = self.store.find_participant("code", credentials.code)
        if participant is None:
            raise ParticipantError(HTTPStatus.NOT_FOUND, "server.unknown_session")
        self._rate_limiter.count_request(participant["number"])
        if credentials.tab != participant["tab"]:
            raise ParticipantError(HTTPStatus.CONFLICT, "server.moved")
        self._heartbeat_times[participant["number"]] = time.time()
        return participant

    def record_heartbeat(self, credentials: SessionCredentials, *, is_leaving: bool) -> None:
        """Record that a tab is open or, with `is_leaving`, that another tab may take over."""
        number = self._authenticate_participant(credentials)["number"]
        if is_leaving:
            self._heartbeat_times[number] -= _HEARTBEAT_TIMEOUT_SECONDS

    def _get_run(self, participant: sqlite3.Row) -> Run:
        number = participant["number"]
        if number not in self._runs:
            self._runs[number] = resume_session(self.paradigm, self.store, participant)
        return self._runs[number]

    def submit_answer(self, submission: Submission) -> JsonObject:
        """Store an answer idempotently, and return its feedback and the next step."""
        participant = self._authenticate_participant(submission)
        number = participant["number"]
        run = self._get_run(participant)
        if not 0 <= submission.index <= run.index:
            raise ParticipantError(HTTPStatus.CONFLICT, "server.out_of_turn")
        self.admission.readmit_participant(participant)
        feedback = None
        if submission.index == run.index and time.time() >= participant["resumes"]:
            if isinstance(run.step, Trial) and not submission.answer.void_reason:
                feedback = messages.make_feedback_message(run.step)
            self._record_answer(number, run, submission.answer)
        if feedback:
            feedback["points"] = run.points
        return {"feedback": feedback, "step": self._make_step_message(number, run)}

    def _make_rows(self, run: Run, answer: Answer) -> list[Row]:
        """Return the trial-table rows for an `answer` to the current step of `run`."""
        rows = run.make_rows(answer)
        if isinstance(run.step, Trial):
            for row, question in zip(rows, run.step.questions, strict=True):
                for drawing in run.step.get_drawings(question.targets):
                    row |= self.stimuli.get_metadata(drawing)
                row["text_version"] = self._text_version
        return rows

    def _record_answer(self, number: int, run: Run, player_answer: Answer) -> None:
        """Store the answer to the current step of `run`, and advance `run`."""
        if run.is_finished:
            return
        if run.index >= MAX_STEPS:
            raise ParticipantError(HTTPStatus.FORBIDDEN, "server.too_long")
        step = run.step
        index = run.index
        now = time.time()
        answer = messages.resolve_option_indices(step, player_answer)
        rows = self._make_rows(run, answer)
        fingerprint = compute_fingerprint(step)
        answer_json = answer.model_dump_json()
        rows_json = encode_json(rows)
        self._save_stimuli(step)
        # If storing fails, `_get_run` rebuilds the run from the database.
        del self._runs[number]
        run.submit_answer(answer)
        changes: dict[str, float] = {"seen": now, "resumes": 0}
        if run.is_finished:
            changes["finished"] = now
        elif isinstance(run.step, Page) and run.step.kind == "day":
            changes["resumes"] = now + 3600 * self._recruitment.hours_between_days
        if answer.screen.refresh_hz:
            changes["refresh_hz"] = answer.screen.refresh_hz
        with self._save_draws(number, run):
            self._save_trial(number, index, step)
            self.store.add_answer(number, index, fingerprint, answer_json, rows_json, now)
            self.store.update_participant(number, _compute_counter_increments(rows), **changes)
        if not run.is_finished:
            self._runs[number] = run

    def _make_step_message(self, number: int, run: Run) -> JsonObject:
        message = messages.make_step_message(
            run.step, self.stimuli.get_image_url, self.paradigm.experiment.text
        )
        message["index"] = run.index
        if isinstance(run.step, Page):
            participant = self.store.find_participant("number", number)
            assert participant is not None
            message["wait_seconds"] = max(participant["resumes"] - time.time(), 0)
            message["progress"] = min(participant["trials"] / max(self.trials_per_session, 1), 1)
            if run.step.kind in ("day", "end"):
                message["completion_code"] = self._recruitment.get_completion_code(
                    days.get_current_day(self.store, number), is_last_day=run.is_finished
                )
                message["from_prolific"] = participant["prolific_pid"] is not None
        return message

    def withdraw_participant(self, number: int) -> None:
        """Delete a participant and all their data. Their Prolific id cannot enrol again."""
        self.admission.withdraw_participant(number)
        self._runs.pop(number, None)


def _compute_counter_increments(rows: list[Row]) -> dict[str, int]:
    """Return what one answer's `rows` add to the counter columns of the table `people`."""
    valid_rows = [row for row in rows if not row["voided"]]
    outcomes = [
        row["correct"]
        for row in valid_rows
        if row["phase"] == "test" and row["correct"] is not None
    ]
    timed_rows = [row for row in valid_rows if "achieved_frames" in row]
    return {
        "trials": int(bool(valid_rows)),
        "voided": int(len(valid_rows) < len(rows)),
        "marked": len(outcomes),
        "correct": sum(outcomes),
        "timed": len(timed_rows),
        "mistimed": sum(row["achieved_frames"] != row.get("planned_frames") for row in timed_rows),
    }
