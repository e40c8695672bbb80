"""A scripted participant that calls the server's API as the player does, without a browser."""

import secrets

import httpx


class Participant:
    def __init__(self, server, **join_fields):
        self.http = httpx.Client(base_url=server.url, trust_env=False, verify=False)
        self.join_session(consent=secrets.token_hex(16), **join_fields).raise_for_status()

    def join_session(self, **join_fields):
        response = self.http.post("api/join", json=join_fields)
        session = response.json()
        if "step" in session:
            self.code = session["code"]
            self.tab = session["tab"]
            self.step = session["step"]
        return response

    def make_submission(self, text="something"):
        """Return the request body that answers the current step with `text` or the first option."""
        kinds = [question["kind"] for question in self.step.get("questions", [])]
        replies = [{"response": text if kind == "text" else "0", "rt": 0.5} for kind in kinds]
        credentials = {"code": self.code, "tab": self.tab}
        return credentials | {"index": self.step["index"], "answer": {"replies": replies}}

    def answer_steps(self, max_count=10**6, text="something"):
        """Answer up to `max_count` steps, stopping at the end of the study or of a day."""
        for _ in range(max_count):
            if self.step["kind"] == "end" or self.step.get("wait_seconds"):
                break
            response = self.http.post("api/answer", json=self.make_submission(text))
            self.step = response.raise_for_status().json()["step"]
        return self

    def close_tab(self):
        self.http.post("api/here?leaving=true", json={"code": self.code, "tab": self.tab})
