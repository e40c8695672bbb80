"""A scripted researcher that calls the server's API as the researcher's page does."""

import io

import httpx
import pandas as pd


class Researcher:
    def __init__(self, server):
        self.url = server.url
        self.token = server.lab.researcher_token

    def _send_request(self, method, route, body=None, **query):
        url = f"{self.url}api/{route}"
        parameters = {"token": self.token, **query}
        # Loading certificates would take longer than the request.
        options = {"trust_env": False, "verify": False}
        return httpx.request(
            method, url, json=body, params=parameters, **options
        ).raise_for_status()

    def post_action(self, route, body=None, **query):
        return self._send_request("POST", route, body, **query).json()

    def get_overview(self):
        return self._send_request("GET", "overview").json()

    def list_slot_states(self):
        return [(row["slot"], row["slot_state"]) for row in self.get_overview()["people"]]

    def download_table(self, name="trials.csv"):
        return pd.read_csv(io.StringIO(self._send_request("GET", f"download/{name}").text))
