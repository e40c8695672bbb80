"""The pages around a session, and those of the researcher and the scorer, in Chromium."""

from urllib.parse import parse_qs, urlsplit

import pytest
from browsers import (
    find_chromium,
    launch_browser,
    open_page,
    play_session,
    save_screenshot,
    wait_for_state,
)
from designs import write_experiment
from participants import Participant
from playwright.sync_api import expect, sync_playwright
from researchers import Researcher

import glancelab as gl

pytestmark = [
    pytest.mark.skipif(not find_chromium(), reason="needs chromium on PATH, or GLANCELAB_CHROMIUM"),
    pytest.mark.filterwarnings("ignore::glancelab.errors.GlancelabWarning"),
]
PROLIFIC_PID = "5f3e1c2a9b7d4e0012345678"
SMALL_DISPLAY = {"display__full_screen": False, "display__pixels": 32, "blocks__practice": 0}
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield launch_browser(playwright)


@pytest.fixture(autouse=True)
def close_pages(browser):
    yield
    for context in browser.contexts:
        context.close()


@pytest.fixture
def server(tmp_path, image_directory):
    recruitment = {"completion_code": "DONE42", "max_people": 1}
    settings = {"images_a_class": 1, "recruitment": recruitment, **SMALL_DISPLAY}
    path = write_experiment(tmp_path, "masked-choice", image_directory, **settings)
    with gl.serve(path, port=0) as server:
        yield server


def serve_two_days(directory, **recruitment):
    settings = {"experiment": 2, "trials_a_block": 1, "recruitment": recruitment}
    settings["display__full_screen"] = False
    return gl.serve(write_experiment(directory, "category-learning", **settings), port=0)


def test_the_final_page_survives_a_reload_and_a_full_study_refuses_the_next_person(browser, server):
    page = open_page(browser, server.url)
    play_session(page)
    page.reload()
    assert wait_for_state(page, "over", "page") == "over"
    assert page.text_content("code") == "DONE42"
    save_screenshot(page, "final-page")
    page.click("text=I am someone else")
    page.wait_for_selector("text=Who is taking part?")
    save_screenshot(page, "identification")
    page.click("text=I have not taken part before")
    assert wait_for_state(page, "over", "page") == "over"
    assert "all the participants that it needs" in page.text_content(".sheet")
    assert len(server.lab.store.list_participants()) == 1


@pytest.mark.slow
def test_the_first_of_two_people_in_one_browser_is_identified_on_day_two(
    browser, tmp_path, advance_clock
):
    with serve_two_days(tmp_path, hours_between_days=12) as server:
        page = open_page(browser, server.url)
        play_session(page)
        first_code = page.text_content("code")
        save_screenshot(page, "end-of-day")
        page.goto(server.url)
        page.click("text=I have not taken part before")
        play_session(page)
        advance_clock(13 * 3600)
        # The second person's tab is still open on the next day.
        page.add_init_script("const { now } = Date; Date.now = () => now() + 13 * 3600e3;")
        page.reload()
        page.fill(".code-form input", "mistyped")
        assert page.locator("text=That is my session").count() == 0
        page.keyboard.press("Enter")
        page.wait_for_selector("text=This code is not known here")
        save_screenshot(page, "identification-by-code")
        page.fill(".code-form input", f" {first_code.upper()} ")
        page.click("text=Continue with my code")
        play_session(page)
        trials = Researcher(server).download_table()
    assert trials.groupby("observer")["session"].max().tolist() == [2, 1]


class ProlificStandIn:
    """Prolific's side of a multi-part study: one study, URL and completion code per part."""

    def __init__(self, page, study_url, codes_by_study):
        self.page = page
        self.study_url = study_url
        self.codes_by_study = codes_by_study
        self.submission_states = {}
        self.active_study = None
        page.context.route("https://app.prolific.com/**", self._complete_submission)

    def open_study(self, study):
        self.active_study = study
        self.submission_states.setdefault(study, "active")
        ids = f"PROLIFIC_PID={PROLIFIC_PID}&STUDY_ID={study}&SESSION_ID=session{study}"
        self.page.goto(f"{self.study_url}?{ids}")

    def _complete_submission(self, route):
        url = urlsplit(route.request.url)
        if url.path == "/submissions/complete":
            is_valid = parse_qs(url.query)["cc"] == [self.codes_by_study[self.active_study]]
            self.submission_states[self.active_study] = "complete" if is_valid else "wrong code"
        route.fulfill(content_type="text/html", body="<h1>Submitted</h1>")


@pytest.mark.slow
def test_each_day_completes_its_own_prolific_study(browser, tmp_path, advance_clock):
    codes_by_study = {"A": "C1DAYONE", "B": "C2DAYTWO"}
    codes = list(codes_by_study.values())
    with serve_two_days(
        tmp_path, prolific=True, completion_code=codes, hours_between_days=12
    ) as server:
        page = open_page(browser, server.url)
        assert wait_for_state(page, "over", "page") == "over"
        assert "only for participants from Prolific" in page.text_content(".sheet")
        # The first completion is by the automatic redirect, with its delay shortened.
        page.add_init_script(
            "const schedule = setTimeout; window.setTimeout = (callback, ms) => "
            "schedule(callback, ms === 10000 && location.search.includes('ID=A') ? 1500 : ms);"
        )
        prolific = ProlificStandIn(page, server.url, codes_by_study)
        prolific.open_study("A")
        play_session(page)
        save_screenshot(page, "end-of-prolific-day")
        page.wait_for_selector("text=Submitted")
        prolific.open_study("B")
        assert wait_for_state(page, "over", "page") == "over"
        assert "Come back after" in page.text_content(".sheet")
        assert page.locator("text=Return to Prolific").count() == 0
        advance_clock(13 * 3600)
        prolific.open_study("B")
        play_session(page)
        page.click("text=Return to Prolific")
        page.wait_for_selector("text=Submitted")
        prolific.open_study("A")
        page.wait_for_selector("text=Submitted")
        trials = Researcher(server).download_table()
    assert prolific.submission_states == {"A": "complete", "B": "complete"}
    assert set(trials["observer"]) == {"p001"} and set(trials["session"]) == {1, 2}


@pytest.mark.slow
@pytest.mark.parametrize("route", ["about", "answer"])
def test_a_request_that_hangs_is_reported_before_its_timeout(browser, server, route):
    page = open_page(browser, "about:blank")
    held_requests = []
    page.route(f"**/api/{route}", lambda request: held_requests.append(request), times=1)
    page.goto(server.url, wait_until="commit")
    if route == "answer":
        for _ in range(2):
            wait_for_state(page, "page")
            page.evaluate("document.querySelector('button.main').click()")
    wait_for_state(page, "offline")
    assert "The server does not answer" in page.text_content(".sheet")
    held_requests[0].continue_()
    play_session(page)
    assert Researcher(server).download_table()["trial"].tolist() == [1, 2, 3]


@pytest.fixture
def gist_server(tmp_path, image_directory):
    path = write_experiment(tmp_path, "gist", image_directory, count=3, mismatched=0)
    with gl.serve(path, port=0) as server:
        Participant(server).answer_steps(text="a street with cars")
        yield server


@pytest.mark.slow
def test_a_double_click_saves_one_score_and_the_scorer_can_go_back(browser, gist_server):
    page = open_page(browser, f"{gist_server.url}score?token={gist_server.lab.scorer_token}")
    page.fill("input", "Ann")
    page.keyboard.press("Enter")
    page.get_by_label("outdoor", exact=True).check()
    box = page.locator("text=Save, and next").bounding_box()
    page.mouse.dblclick(box["x"] + 9, box["y"] + 9, delay=80)
    page.wait_for_selector("text=2 to score")
    page.click("text=Back")
    page.wait_for_selector("text=You have scored this one")
    assert page.get_by_label("outdoor", exact=True).is_checked()
    page.get_by_label("shape", exact=True).check()
    save_screenshot(page, "scorer-back")
    with page.expect_response("**/api/score*"):
        page.click("text=Save, and next")
    scores = Researcher(gist_server).download_table().query("task == 'score'")
    assert scores["described"].tolist() == ["outdoor;shape"]


def test_the_researcher_page_keeps_focus_and_reports_a_stopped_server(browser, gist_server):
    researcher = Researcher(gist_server)
    page = open_page(browser, gist_server.researcher_url)
    button = page.locator("tbody button").first
    button.focus()
    Participant(gist_server).answer_steps(3)
    item = researcher.post_action("score", {"scorer": "Ann"})["item"]
    researcher.post_action("score", {"scorer": "Ann", "item": item})
    page.wait_for_selector("text=s1 (ann) has scored 1 of 3")
    page.keyboard.press("Enter")
    expect(button).to_have_text("Undo release")
    expect(button).to_be_focused()
    save_screenshot(page, "researcher-scoring")
    page.on("dialog", lambda dialog: dialog.accept())
    page.click("text=Mark all as pilots")
    expect(page.locator("text=Not a pilot")).to_have_count(2)
    gist_server.stop()
    page.locator("text=Not a pilot").first.click()
    expect(page.get_by_role("alert")).to_contain_text(["does not answer", "did not confirm"])
    save_screenshot(page, "researcher-offline")
