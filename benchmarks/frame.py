"""Time the drawing of a viewer frame: `classic` and the network panel, at 1280 by 840.

Run it as `python benchmarks/frame.py`. It needs no display, and fails above 4 ms a frame.
"""

import sys
import time

import numpy as np

from pacnet.agents.agent import load_agent
from pacnet.engine.arena import Arena
from pacnet.rendering.theme import create_surface
from pacnet.ui.playback import AgentFeed
from pacnet.ui.viewer import Viewer
from pacnet.ui.window import FRAMES_PER_SECOND, WINDOW_SIZE

FRAME_COUNT = 1500
WARM_UP_FRAME_COUNT = 60
MAX_MEAN_MILLISECONDS = 4.0
LABEL_BY_SPEED = {1: "at the arcade's speed", 64: "with a new move in each frame"}


def time_frames(speed: float) -> list[float]:
    """Return the milliseconds that each frame takes to draw, at this playback speed."""
    source = AgentFeed(load_agent("pretrained"), Arena())
    viewer = Viewer(source, speed, targets=True)
    surface = create_surface(WINDOW_SIZE)
    frame_times = []
    for _ in range(WARM_UP_FRAME_COUNT + FRAME_COUNT):
        viewer.update(1 / FRAMES_PER_SECOND)
        if source.is_over:
            source.start_game(source.game_index + 1)
        start_time = time.perf_counter()
        viewer.draw(surface)
        frame_times.append(1000 * (time.perf_counter() - start_time))
    return frame_times[WARM_UP_FRAME_COUNT:]


def main() -> int:
    exit_status = 0
    for speed, label in LABEL_BY_SPEED.items():
        frame_times = time_frames(speed)
        mean = np.mean(frame_times)
        print(f"{mean:.2f} ms a frame {label} (99% under {np.percentile(frame_times, 99):.2f} ms)")
        if mean > MAX_MEAN_MILLISECONDS:
            exit_status = 1
    return exit_status


if __name__ == "__main__":
    sys.exit(main())
