"""Driving an installed Firefox over WebDriver BiDi, with the calls that `browsers` makes."""

import itertools
import json
import shutil
import subprocess
from contextlib import contextmanager

from websockets.sync.client import connect

# WebDriver's code points for the keys that have no character.
_KEY_VALUES = {
    "Tab": "\ue004",
    "Enter": "\ue006",
    "Shift": "\ue008",
    "ArrowUp": "\ue013",
    "Space": " ",
}
# Without name resolution or a proxy, Firefox reaches only the test's server, on loopback.
_PREFERENCES = """
user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 0);
user_pref("app.shield.optoutstudies.enabled", false);
user_pref("nimbus.rollouts.enabled", false);
"""


def find_firefox():
    return shutil.which("firefox-esr") or shutil.which("firefox")


class FirefoxPage:
    def __init__(self, connection):
        self._connection = connection
        self._command_ids = itertools.count()
        self.errors = []
        self.keyboard = self
        self._send_command("session.new", capabilities={})
        self._send_command("session.subscribe", events=["log.entryAdded"])
        self._context = self._send_command("browsingContext.create", type="tab")["context"]

    def _send_command(self, method, **params):
        command = {"id": next(self._command_ids), "method": method, "params": params}
        self._connection.send(json.dumps(command))
        while (message := json.loads(self._connection.recv(timeout=90)))["type"] == "event":
            if message["params"]["type"] == "javascript" and message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def add_init_script(self, script):
        self._send_command("script.addPreloadScript", functionDeclaration=f"() => {{{script}}}")

    def goto(self, url):
        self._send_command(
            "browsingContext.navigate", context=self._context, url=url, wait="complete"
        )

    def evaluate(self, function, argument=None):
        result = self._send_command(
            "script.evaluate",
            expression=f"Promise.resolve(({function})({json.dumps(argument)})).then(JSON.stringify)",
            target={"context": self._context},
            awaitPromise=True,
        )
        assert result["type"] == "success", result
        return json.loads(result["result"]["value"])

    def press(self, key):
        value = _KEY_VALUES.get(key, key)
        actions = [{"type": kind, "value": value} for kind in ("keyDown", "keyUp")]
        source = {"type": "key", "id": "keyboard", "actions": actions}
        self._send_command("input.performActions", context=self._context, actions=[source])


@contextmanager
def open_firefox(profile_directory):
    """Start a headless Firefox, and yield a blank page."""
    profile_directory.mkdir()
    (profile_directory / "user.js").write_text(_PREFERENCES)
    options = ["--headless", "--no-remote", "--remote-debugging-port=0"]
    command = [find_firefox(), *options, "--profile", profile_directory]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            announcement = next(line for line in process.stderr if "BiDi listening" in line)
            with connect(f"{announcement.split()[-1]}/session", proxy=None) as connection:
                yield FirefoxPage(connection)
        finally:
            process.terminate()
