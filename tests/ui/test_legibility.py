"""The size, completeness and contrast of every window's text, on a screen of 1366 by 768."""

import pygame
import pytest

from pacnet.agents.agent import Agent, load_agent
from pacnet.engine.arena import Arena
from pacnet.rendering import theme
from pacnet.storage.output import Output
from pacnet.ui.edit_session import EditSession
from pacnet.ui.editor import Editor
from pacnet.ui.human import KeyboardSource
from pacnet.ui.multi_viewer import MultiViewer, SyncedSources
from pacnet.ui.playback import AgentFeed
from pacnet.ui.replay import ReplaySource
from pacnet.ui.viewer import Viewer

WINDOW_SIZE = 1280, 708
MIN_CONTRAST = 4.5  # WCAG's level AA


def compute_luminance(color):
    linear = [((channel / 255 + 0.055) / 1.055) ** 2.4 for channel in color]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def create_app(name, filtered):
    pretrained = load_agent("pretrained")
    match name:
        case "viewer":
            return Viewer(AgentFeed(pretrained, Arena()))
        case "raw":
            return Viewer(AgentFeed(Agent.new(sensors="raw", hidden=[4]), Arena()))
        case "replay":
            source = ReplaySource(filtered)
            source.agent = pretrained
            return Viewer(source)
        case "editor":
            return Editor(EditSession(pretrained, Output()))
        case "human":
            return Viewer(KeyboardSource(Arena(), 0, None, Output()))
    sources = [AgentFeed(pretrained, Arena(), title=f"generation {index}") for index in range(12)]
    return MultiViewer(SyncedSources(sources, "run"))


@pytest.mark.parametrize("name", ["viewer", "raw", "replay", "editor", "human", "generations"])
def test_window_text_is_legible(name, filtered, monkeypatch):
    texts = []
    render_text = theme.render_text

    def record_text(text, size, color=theme.WHITE, bold=False):
        texts.append(text)
        assert size >= 11 and not text.endswith("…"), text
        contrast = (compute_luminance(color) + 0.05) / (compute_luminance(theme.CARD) + 0.05)
        assert contrast >= MIN_CONTRAST, text
        return render_text(text, size, color, bold)

    monkeypatch.setattr(theme, "render_text", record_text)
    create_app(name, filtered).draw(theme.create_surface(WINDOW_SIZE))
    assert "Esc" in texts and not any("page 1 of" in text for text in texts)


def test_draw_text_truncates_at_minimum_font_size():
    bounds = theme.draw_text(
        pygame.Surface((9, 9)), "long " * 50, 20, max_width=100, topleft=(0, 0)
    )
    assert 80 < bounds.width <= 100
    assert bounds.height == theme.render_text("long", 11).get_height()
