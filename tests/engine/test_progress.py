import io
import sys

import numpy as np

import graphsom as gs


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_fit_shows_a_bar_on_a_terminal_and_nowhere_else(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    terminal, pipe = Terminal(), io.StringIO()
    for stream in (terminal, pipe):
        monkeypatch.setattr(sys, "stderr", stream)
        gs.SOM((3, 3)).fit(np.eye(4))
    assert "Training" in terminal.getvalue()
    assert "100%" in terminal.getvalue()
    assert pipe.getvalue() == ""
