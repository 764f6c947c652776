"""`interleave` in the test's own process, which spares a start of Python for each call.

The `command` fixture starts a real process. It is for what depends on one, such as plug-ins and `serve`.
"""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

import pytest

from interleave_service.cli import main


def run_command(*arguments, status=0):
    """What it printed: its error where the status is 2, and else its output."""
    output, errors = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with (
        patch.object(sys, "argv", ["interleave", *map(str, arguments)]),
        redirect_stdout(output),
        redirect_stderr(errors),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    assert ended.value.code == status, errors.buffer.getvalue().decode()
    return (errors if status == 2 else output).buffer.getvalue().decode()
