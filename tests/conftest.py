"""What every test needs."""

import signal

import pytest

# The background of a script ignores SIGINT, and so would the tests of Ctrl-C and their processes.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def no_summary_fails_unnoticed(request, caplog):
    """`fit` logs the failure of a summary and carries on, which must not hide a fault here."""
    yield
    if not request.node.get_closest_marker("summary_fails"):
        records = [*caplog.get_records("setup"), *caplog.get_records("call")]
        assert not [each for each in records if each.name.startswith("bayesloci") and each.exc_info]
