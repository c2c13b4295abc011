"""Fixtures that run a command's real window loop on SDL's dummy driver, with scripted input."""

import pygame
import pytest

from pacnet.ui import window
from tests.helpers.ui import ScriptedClock


@pytest.fixture(autouse=True)
def no_display(monkeypatch):
    """Use the dummy driver, and report that there is no display."""
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(window, "has_display", lambda: False)
    pygame.display.quit()
    yield
    pygame.display.quit()


@pytest.fixture
def dummy_display(no_display, monkeypatch):
    """Let windows open on the dummy driver."""
    monkeypatch.setattr(window, "has_display", lambda: True)


@pytest.fixture
def run_in_window(cli, dummy_display, monkeypatch):
    """Run a command whose window gets its input from `script(app)`, and closes at its end.

    See `ScriptedClock` for what a script yields.
    """
    run_app = window.run_app

    def run_command(script, *arguments, status=0):
        def run_scripted_app(app, title):
            commands = script(app)
            clock = ScriptedClock(commands)
            monkeypatch.setattr(pygame.time, "Clock", lambda: clock)
            run_app(app, title)
            assert next(commands, None) is None, "the window closed before the script ended"

        monkeypatch.setattr(window, "run_app", run_scripted_app)
        return cli(*arguments, status=status)

    return run_command
