import logging
import sys

from weedbench.utils import progress


def test_progress_is_logged_without_terminal(monkeypatch, caplog, capsys):
    monkeypatch.setattr(progress, "LOG_INTERVAL_SECONDS", -1)
    monkeypatch.setenv("FORCE_COLOR", "1")
    with caplog.at_level(logging.INFO, progress.__name__):
        assert list(progress.track_progress("abc", "title")) == ["a", "b", "c"]
    assert len(caplog.records) == 3
    assert "\x1b" not in capsys.readouterr().err


def test_progress_bar_replaces_log_messages_on_terminal(monkeypatch, caplog, capsys):
    monkeypatch.setattr(progress, "LOG_INTERVAL_SECONDS", -1)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with caplog.at_level(logging.INFO, progress.__name__):
        list(progress.track_progress("abc", "title"))
    assert "title" in capsys.readouterr().err
    assert caplog.records == []


def test_note_is_reported_only_while_bar_is_open(monkeypatch, caplog):
    monkeypatch.setattr(progress, "LOG_INTERVAL_SECONDS", -1)
    with caplog.at_level(logging.INFO, progress.__name__):
        with progress.open_progress_bar("title", 1):
            progress.set_progress_note("inside")
        progress.set_progress_note("outside")
    assert "inside" in caplog.text
    assert "outside" not in caplog.text
