"""Helpers that run the command in this process."""

import json

from typer.testing import CliRunner

from glancelab.cli import app


def run_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def run_json_command(*arguments):
    result = run_command(*arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)
