"""Scripted input for windows, and access to their pixels."""

import pygame
from pygame.event import Event

_MODIFIERS = {"ctrl": pygame.KMOD_LCTRL, "shift": pygame.KMOD_LSHIFT}
_MAX_FRAMES = 3000
_FRAME_MS = 50


def _create_event(command):
    if isinstance(command, str):
        modifier, _, key_name = command.rpartition(" ")
        return Event(
            pygame.KEYDOWN,
            key=pygame.key.key_code(key_name),
            mod=_MODIFIERS.get(modifier, 0),
            unicode=key_name if len(key_name) == 1 else "",
        )
    if isinstance(command, tuple):
        return Event(pygame.MOUSEBUTTONDOWN, button=pygame.BUTTON_LEFT, pos=command)
    return command


def _iterate_frames(commands):
    """Run `commands`, yielding once for each frame, and then post a close event in each frame."""
    for command in commands:
        if callable(command):
            while not command():
                yield
        elif isinstance(command, int):
            yield from range(command)
        else:
            pygame.event.post(_create_event(command))
            yield
    while True:
        pygame.event.post(Event(pygame.QUIT))
        yield


class ScriptedClock:
    """A replacement for `pygame.time.Clock` that advances a script instead of sleeping.

    Args:
        commands: An iterator of keys ("ctrl z"), clicks (x, y), events, numbers of frames to
            wait, and predicates to wait for.
    """

    def __init__(self, commands):
        self._frames = _iterate_frames(commands)
        self._frame_count = 0

    def tick(self, frame_rate):
        assert self._frame_count < _MAX_FRAMES, f"the script timed out after {_MAX_FRAMES} frames"
        self._frame_count += 1
        next(self._frames)
        return _FRAME_MS


def capture_screen():
    """Return a copy of the window's pixels, as [x, y, channel]."""
    return pygame.surfarray.array3d(pygame.display.get_surface())


def get_move_count(viewer):
    """Return the number of moves before the one that `viewer` shows."""
    return viewer.source.scene.state["moves"]


def get_timeline_center():
    """Return the (x, y) of the center of the timeline's bar, for a game with no filter labels."""
    width, height = pygame.display.get_surface().get_size()
    return width // 2, height - 67
