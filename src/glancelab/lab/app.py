"""The HTTP routes. Participants send credentials in the body; researchers, a token in the query."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from functools import partial
from http import HTTPStatus
from importlib import resources

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticSerializationError, to_json
from starlette.exceptions import HTTPException as StarletteHTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Route
from starlette.types import ASGIApp

from glancelab.compute.context import issue_warning
from glancelab.data.databases import DatabaseError
from glancelab.data.tables.csv_output import format_csv
from glancelab.errors import GlancelabError
from glancelab.experiments.catalog import Catalog
from glancelab.experiments.paradigms.gist import Gist
from glancelab.lab.errors import ParticipantError
from glancelab.lab.export import read_stored_trials
from glancelab.lab.group_commit import CommitQueue
from glancelab.lab.middleware import (
    RequestLimitMiddleware,
    ResponseHeadersMiddleware,
    make_error_response,
)
from glancelab.lab.overview import make_overview, make_private_table
from glancelab.lab.participant_page import render_participant_page
from glancelab.lab.pilots import mark_pilots
from glancelab.lab.request_models import (
    JoinRequest,
    ParticipantNumber,
    PilotRequest,
    SessionCredentials,
    Submission,
)
from glancelab.lab.scoring import ScoreRequest, Scoring
from glancelab.lab.sessions import Lab
from glancelab.lab.store import encode_json, open_store

_TABLE_READERS = {"trials.csv": read_stored_trials, "participants-private.csv": make_private_table}


def _read_page(file_name: str) -> Response:
    return HTMLResponse((resources.files("glancelab.lab") / "pages" / file_name).read_text("utf-8"))


def _encode_response(value: object) -> bytes:
    """Return `value` as JSON. pydantic's encoder is twice as fast on the images' long strings."""
    try:
        return to_json(value, fallback=lambda scalar: scalar.item())
    except PydanticSerializationError:
        # A label from a directory name that is not UTF-8 has lone surrogates.
        return encode_json(value).encode()


async def _parse_body[Body: BaseModel](request: Request, body_type: type[Body]) -> Body:
    try:
        return body_type.model_validate_json(await request.body())
    except (ValidationError, ClientDisconnect) as error:
        status_code = HTTPStatus.UNPROCESSABLE_CONTENT
        raise ParticipantError(status_code, "server.invalid_request") from error


async def _run_and_commit(commit_queue: CommitQueue, call: Callable[[], object]) -> Response:
    """Return the result of `call` as JSON, after its changes are committed."""
    future = commit_queue.submit_call(lambda: _encode_response(call()))
    return Response(await asyncio.wrap_future(future), media_type="application/json")


def _make_token_check(*valid_tokens: str) -> Callable[[str], Awaitable[None]]:
    """Return a dependency that requires the query parameter `token` to be in `valid_tokens`."""

    async def check_token(token: str = "") -> None:
        if not any(secrets.compare_digest(token.encode(), v.encode()) for v in valid_tokens):
            raise HTTPException(
                HTTPStatus.UNAUTHORIZED,
                "This needs the link, with its token, that `glancelab serve` printed.",
            )

    return check_token


def _make_participant_routes(lab: Lab, commit_queue: CommitQueue) -> list[Route]:
    """Return plain Starlette routes. FastAPI's would add to the CPU time of every answer."""
    page = render_participant_page(lab.paradigm.experiment)

    async def submit_answer(request: Request) -> Response:
        submission = await _parse_body(request, Submission)
        return await _run_and_commit(commit_queue, partial(lab.submit_answer, submission))

    async def record_heartbeat(request: Request) -> Response:
        credentials = await _parse_body(request, SessionCredentials)
        is_leaving = request.query_params.get("leaving") == "true"
        call = partial(lab.record_heartbeat, credentials, is_leaving=is_leaving)
        return await _run_and_commit(commit_queue, call)

    async def join_session(request: Request) -> Response:
        join_request = await _parse_body(request, JoinRequest)
        return await _run_and_commit(commit_queue, partial(lab.join_session, join_request))

    async def get_study_info(request: Request) -> Response:
        return JSONResponse(lab.study_info)

    async def get_participant_page(request: Request) -> Response:
        return HTMLResponse(page)

    return [
        Route("/api/answer", submit_answer, methods=["POST"]),
        Route("/api/here", record_heartbeat, methods=["POST"]),
        Route("/api/join", join_session, methods=["POST"]),
        Route("/api/about", get_study_info),
        Route("/", get_participant_page),
    ]


def _make_researcher_router(
    lab: Lab, scoring: Scoring | None, commit_queue: CommitQueue
) -> APIRouter:
    router = APIRouter(dependencies=[Depends(_make_token_check(lab.researcher_token))])

    @router.get("/researcher")
    def get_researcher_page() -> Response:
        return _read_page("researcher.html")

    @router.get("/api/overview")
    async def get_overview() -> Response:
        return await _run_and_commit(commit_queue, lambda: make_overview(lab, scoring))

    @router.get("/api/download/{file_name}")
    def download_table(file_name: str) -> Response:
        if file_name not in _TABLE_READERS:
            raise HTTPException(HTTPStatus.NOT_FOUND, "There is no such table.")
        # A separate connection, so that a long download does not block the commit queue.
        with open_store(lab.store.path) as store:
            table = _TABLE_READERS[file_name](store)
        content = format_csv(table).encode(errors="backslashreplace")
        headers = {"Content-Disposition": f'attachment; filename="{file_name}"'}
        return Response(content, media_type="text/csv", headers=headers)

    @router.post("/api/withdraw/{number}")
    async def withdraw_participant(number: ParticipantNumber) -> Response:
        return await _run_and_commit(commit_queue, lambda: lab.withdraw_participant(number))

    @router.post("/api/release/{number}")
    async def release_slot(number: ParticipantNumber, undo: bool = False) -> Response:
        call = partial(lab.admission.set_released, number, is_released=not undo)
        return await _run_and_commit(commit_queue, call)

    @router.post("/api/pilots")
    async def post_pilots(request: PilotRequest) -> Response:
        call = partial(mark_pilots, lab.store, request.numbers, is_pilot=request.is_pilot)
        return await _run_and_commit(commit_queue, call)

    return router


def _make_scorer_router(lab: Lab, scoring: Scoring | None, commit_queue: CommitQueue) -> APIRouter:
    check_token = _make_token_check(lab.researcher_token, lab.scorer_token)
    router = APIRouter(dependencies=[Depends(check_token)])

    @router.get("/score")
    def get_scorer_page() -> Response:
        return _read_page("scorer.html")

    @router.post("/api/score")
    async def post_score(request: ScoreRequest) -> Response:
        if scoring is None:
            raise HTTPException(HTTPStatus.NOT_FOUND, "This experiment has nothing to score.")
        return await _run_and_commit(commit_queue, lambda: scoring.submit_score(request))

    return router


def _add_exception_handlers(app: FastAPI, catalog: Catalog) -> None:
    def make_translated_response(request: Request, status_code: int, key: str) -> Response:
        return make_error_response(request.scope, status_code, catalog.translate(key))

    @app.exception_handler(ParticipantError)
    async def handle_participant_error(request: Request, error: ParticipantError) -> Response:
        return make_translated_response(request, error.status_code, error.detail)

    @app.exception_handler(HTTPException)
    async def handle_researcher_error(request: Request, error: HTTPException) -> Response:
        return make_error_response(request.scope, error.status_code, error.detail)

    @app.exception_handler(StarletteHTTPException)
    async def handle_unknown_route(request: Request, error: StarletteHTTPException) -> Response:
        return make_translated_response(request, error.status_code, "server.not_found")

    @app.exception_handler(GlancelabError)
    @app.exception_handler(RequestValidationError)
    async def handle_invalid_request(request: Request, error: Exception) -> Response:
        status_code = HTTPStatus.UNPROCESSABLE_CONTENT
        return make_translated_response(request, status_code, "server.invalid_request")

    @app.exception_handler(DatabaseError)
    def handle_database_error(request: Request, error: Exception) -> Response:
        issue_warning(f"{error} Browsers retain their answers and retry.")
        status_code = HTTPStatus.SERVICE_UNAVAILABLE
        return make_translated_response(request, status_code, "server.cannot_save")


def make_app(lab: Lab, commit_queue: CommitQueue) -> ASGIApp:
    """Return the ASGI application that serves `lab`."""
    catalog = lab.paradigm.experiment.text.catalog
    scoring = Scoring(lab, lab.paradigm) if isinstance(lab.paradigm, Gist) else None
    app = FastAPI(openapi_url=None, routes=[*_make_participant_routes(lab, commit_queue)])
    app.mount("/player", StaticFiles(packages=[("glancelab.lab", "player")]))
    app.include_router(_make_researcher_router(lab, scoring, commit_queue))
    app.include_router(_make_scorer_router(lab, scoring, commit_queue))
    _add_exception_handlers(app, catalog)
    return ResponseHeadersMiddleware(RequestLimitMiddleware(app, catalog))
