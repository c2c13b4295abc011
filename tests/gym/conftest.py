"""Fixtures for the tests of the Gymnasium environments."""

import pygame
import pytest


@pytest.fixture
def dummy_display(monkeypatch):
    """Open windows with SDL's invisible driver, and without a frame rate limit."""
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr("pacnet.gym.env_state.RENDER_FPS", 0)
    pygame.display.quit()
    yield
    pygame.display.quit()
