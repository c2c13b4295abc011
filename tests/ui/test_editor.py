"""`pacnet edit`, in its window and by options."""

from pathlib import Path

import numpy as np
import pygame
import pytest
from pygame.event import Event

from pacnet.agents.agent import load_agent
from pacnet.engine.arena import Arena
from pacnet.engine.batch import StateBatch
from pacnet.sensors.selection import resolve_sensor_names
from pacnet.ui.widgets.raw_view import RawView
from tests.helpers.ui import get_move_count

SMALL_NETWORK_OPTIONS = "--hidden", 3, "--sensors", "pellet_way,hunters_way,reverse"


def locate_button(editor, label):
    return next(bounds.center for bounds, button in editor.buttons.layout if button.label == label)


def locate_neuron(editor, layer, neuron_index):
    panel = editor.viewer.panel
    position = panel.diagram.positions[layer][neuron_index] + panel.diagram_rect.topleft
    return tuple(position.astype(int).tolist())


def locate_connection(editor, layer, neuron_index, source_index):
    start = np.array(locate_neuron(editor, layer - 1, source_index))
    end = np.array(locate_neuron(editor, layer, neuron_index))
    return tuple((start + (end - start) // 5).tolist())


def compute_scores(agent):
    game = StateBatch.start_games(Arena().get_maze(0, 0), range(5))
    for action in ([1, 3, 1, 3, 4], [1, 3, 0, 0, 1], [1, 3, 0, 0, 0]):
        game.step(action)
    return agent.score_batch(game)


def test_editor_changes_structure_by_mouse_and_keys(run_in_window):
    def generate_input(editor):
        def get_layer_sizes():
            assert editor.viewer.source.agent is editor.session.agent
            return editor.session.agent.network.sizes

        expected_scores = compute_scores(editor.session.agent)
        yield locate_button(editor, "Add neuron")
        yield "i"
        yield locate_button(editor, "room")
        yield "return"
        assert get_layer_sizes() == (4, 4, 1)
        np.testing.assert_array_equal(compute_scores(editor.session.agent), expected_scores)
        yield "l"
        assert get_layer_sizes() == (4, 4, 8, 1)
        yield from (locate_neuron(editor, 1, 0), "f")
        yield locate_button(editor, "tanh")
        assert editor.session.agent.network.activations == ("tanh", "relu", "linear")
        yield "delete"
        yield from (locate_neuron(editor, 0, 2), "delete")
        assert get_layer_sizes() == (3, 3, 8, 1) and "reverse" not in editor.session.agent.sensors
        yield from "kk"
        assert get_layer_sizes() == (3, 1)
        for key in "akf":
            yield key
            assert "no hidden layer" in editor.message
        yield from ("ctrl z", "ctrl z", "ctrl y")
        assert get_layer_sizes() == (3, 3, 1)
        yield from ("ctrl n", "ctrl z", "ctrl s")
        assert editor.message == "Saved mine.npz"

    run_in_window(generate_input, "edit", *SMALL_NETWORK_OPTIONS, "-o", "mine.npz")
    assert load_agent("mine.npz").sensors == ("pellet_way", "hunters_way", "room")


def test_editor_changes_selected_weight(run_in_window):
    def generate_input(editor):
        def get_first_matrix():
            return editor.session.agent.network.get_layer_matrices()[0]

        expected = get_first_matrix().copy()
        yield locate_neuron(editor, 1, 7)
        yield from ("3", "return")
        yield locate_connection(editor, 1, 7, 40)
        yield from (*"-2.55", "backspace", "return", "up")
        yield Event(pygame.MOUSEWHEEL, y=2)
        expected[7, 40] = -2.2
        expected[7, -1] = 3  # the bias
        np.testing.assert_allclose(get_first_matrix(), expected, rtol=1e-6)
        yield from (*"1-", "return")
        assert "not a number" in editor.message
        yield from (*"99999999", "return")
        assert "finite" in editor.message
        yield from ("5", "ctrl s")  # Saving commits a value that is still being typed.

    run_in_window(generate_input, "edit", "pretrained")
    assert load_agent("edited.npz").network.get_layer_matrices()[0][7, 40] == 5


@pytest.mark.parametrize(
    ("answer", "is_saved"), [("s", True), ("d", False), (Event(pygame.QUIT), True)]
)
def test_editor_confirms_close_with_unsaved_edits(run_in_window, answer, is_saved):
    def generate_input(editor):
        yield from ("l", Event(pygame.QUIT), "escape", 2, "escape", 2)
        yield answer

    run_in_window(generate_input, "edit", "greedy")
    assert Path("edited.npz").exists() == is_saved


def test_editor_saves_on_interrupt(run_in_window):
    def generate_input(editor):
        yield "l"
        raise KeyboardInterrupt

    assert "edited.npz" in run_in_window(generate_input, "edit", "greedy", status=130).out
    assert load_agent("edited.npz").network.sizes == (3, 6, 1)


def test_editor_writes_nothing_without_changes(run_in_window):
    def generate_input(editor):
        yield lambda: get_move_count(editor.viewer) == 3
        yield from ("l", "ctrl z")
        yield "escape"

    assert "Nothing was saved" in run_in_window(generate_input, "edit", "greedy").out


@pytest.mark.parametrize(
    ("edits", "sizes", "keeps_scores"),
    [
        ("--save", (3, 3, 1), True),
        ("--add-neurons 1 5", (3, 8, 1), True),
        ("--add-sensor room,lead --add-sensor trapped", (6, 3, 1), True),
        ("--add-layer 1", (3, 3, 6, 1), True),
        ("--remove-sensor reverse", (2, 3, 1), False),
        ("--remove-neuron 1 0 --remove-neuron 1 2", (3, 1, 1), False),
        ("--remove-layer 1", (3, 1), False),
        ("--set-activation 1 sigmoid", (3, 3, 1), False),
        ("--set-weight 2 0 3 -4", (3, 3, 1), False),
    ],
)
def test_edit_options_apply_without_window(cli, edits, sizes, keeps_scores):
    cli("edit", *SMALL_NETWORK_OPTIONS, "--seed", 1, "--save", "-o", "original.npz")
    cli("edit", "original.npz", *edits.split())
    original = load_agent("original.npz")
    edited = load_agent("edited.npz")
    assert edited.network.sizes == sizes
    assert (
        np.allclose(compute_scores(original), compute_scores(edited), equal_nan=True)
        == keeps_scores
    )


@pytest.mark.parametrize(
    ("edits", "expected_message"),
    [
        ("--add-neurons 0 1", "sensors"),
        ("--add-neurons 1 1", "layer"),
        ("--add-sensor reverse", "already"),
        ("--add-sensor rom", "room"),
        ("--remove-sensor room", "room"),
        ("--set-weight 1 0 0 nan", "finite"),
        ("--hidden 4", "new network"),
    ],
)
def test_edit_rejects_invalid_edit(cli, edits, expected_message):
    assert expected_message in cli("edit", "greedy", *edits.split(), status=1).err
    assert not list(Path().iterdir())


def test_edit_overwrites_only_with_force(cli):
    cli("edit", "greedy", "--save")
    assert "edited-2.npz" in cli("edit", "edited.npz", "--save").out
    arguments = "edit", "edited.npz", "--add-layer", 0, "-o", "edited.npz"
    assert "--force" in cli(*arguments, status=1).err
    cli(*arguments, "--force")
    assert load_agent("edited.npz").network.sizes == (3, 6, 1)


def test_training_accepts_edited_agent(cli, yard, filtered):
    filtered.save("games.npz")
    cli("edit", "greedy", "--add-sensor", "room", "--add-layer", 0)
    budget_options = "--level", yard, "--last-board", 1, "--generations", 1, "--population", 12
    cli("evolve", "--agent", "edited.npz", *budget_options, "-o", "a.npz")
    cli("finetune", "games.npz", "--agent", "edited.npz", "--epochs", 1, "-o", "b.npz")
    assert load_agent("a.npz").network.sizes == (4, 8, 1)
    assert load_agent("b.npz").sensors == load_agent("edited.npz").sensors


def test_editor_toggles_entire_plane(run_in_window):
    def generate_input(editor):
        yield "i"
        yield locate_button(editor, "powers")
        assert len(editor.session.agent.sensors) == 3 + 25
        yield locate_button(editor, "powers")
        assert editor.session.agent.sensors == load_agent("greedy").sensors
        yield from ("return", "ctrl s")

    run_in_window(generate_input, "edit", "greedy")


def test_edit_suggests_command_by_sensor_kind(cli):
    assert "pacnet train --agent" in cli("edit", "--sensors", "dots", "--save").out
    assert "pacnet evolve --agent" in cli("edit", "--save").out


def test_edit_removes_present_sensors_of_group(cli):
    cli("edit", "--sensors", "reverse,hunger,prey", "--remove-sensor", "basic", "-o", "raw.npz")
    assert load_agent("raw.npz").sensors == resolve_sensor_names("prey")
    error = cli("edit", "raw.npz", "--remove-sensor", "risk", status=1).err
    assert "does not have risk" in error and len(error) < 100


@pytest.mark.parametrize("size", [(165, 130), (340, 480)])
def test_raw_view_fills_wide_or_tall_area(size):
    area = pygame.Rect((10, 20), size)
    view = RawView(resolve_sensor_names("raw"), area)
    positions = np.array(list(view.positions.values()))
    assert area.contains(view.area) and all(map(view.area.collidepoint, positions.tolist()))
    assert (np.ptp(positions, axis=0) > 0.6 * np.array(size)).all()
