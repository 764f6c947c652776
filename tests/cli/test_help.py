import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from interleave_service.cli import COMMANDS, app
from interleave_service.settings import Settings, flag_of, variable_of

NESTED = ["keys create", "keys list", "keys revoke", "webhook status", "webhook enable"]


def help_of(command):
    result = CliRunner().invoke(app, [*command.split(), "--help"])
    assert result.exit_code == 0, result.output
    return result.output


@pytest.mark.parametrize("command", [*COMMANDS, *NESTED])
def test_help_shows_no_python_type(command):
    assert not re.search(r"<(str|bool|int|float|path|list|tuple)", help_of(command), re.IGNORECASE)


def test_each_setting_shows_its_flag_and_its_variable():
    text = help_of("serve")
    assert "--archive-after SECONDS" in text and "--webhook URL" in text
    for name in Settings.model_fields.keys() - {"cache", "webhook_secret"}:
        assert flag_of(name) in text and variable_of(name) in text


def test_the_list_of_commands_loads_none_of_them():
    command = [sys.executable, "-X", "importtime", "-m", "interleave_service", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported and not imported & {"numpy", "pydantic", "fastapi", "httpx", "rich"}
    assert all(name in result.stdout for name in COMMANDS)
