"""Time pacnet's own features on small and large inputs: `python -m benchmarks.features [PART]...`.

It takes about ten minutes, and needs an otherwise idle machine.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np

import pacnet
from benchmarks.reporting import print_header, print_row, time_call
from examples.maskable_ppo import REQUIRED_CLEAR_COUNT, count_cleared_games
from pacnet.engine.arena import Arena, LevelSource
from pacnet.engine.batch import StateBatch
from pacnet.engine.maze import Maze
from pacnet.rollout.runner import Runner

ROOT = Path(__file__).parent.parent
LARGE_LEVEL = pacnet.generate_level(1, 100, 100)
LEVELS: dict[str, LevelSource] = {"tiny": "tiny", "classic": "classic", "large": LARGE_LEVEL}
RNG_KEY_STRIDE = 7919

# A process inherits its parent's peak memory, so this small process starts the measured one.
MEASURE_SCRIPT = """
import resource, subprocess, sys, time
start_time = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
MAXRSS_UNITS_PER_MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10


class ResourceUsage(NamedTuple):
    seconds: float
    peak_megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.peak_megabytes:,.0f} MB"


def measure_seconds(function: Callable[[], object], repeat_count: int = 3) -> float:
    """Return the median wall-clock time of calling `function`."""
    durations = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return statistics.median(durations)


def measure_command(directory: Path, *arguments: object, **variables: str) -> ResourceUsage:
    """Run pacnet with `arguments` in a new process, with these extra environment `variables`."""
    command = [sys.executable, "-m", "pacnet", *map(str, arguments)]
    output = subprocess.check_output(
        [sys.executable, "-c", MEASURE_SCRIPT, *command],
        cwd=directory,
        env=os.environ | {"PYTHONPATH": str(ROOT)} | variables,
    )
    seconds, max_rss = map(float, output.split())
    return ResourceUsage(seconds, max_rss / MAXRSS_UNITS_PER_MEGABYTE)


def measure_move_rate(agent: pacnet.Agent, level: LevelSource, rules: str = "arcade") -> float:
    """Return the moves per second of the rollout kernel: sensors, network and step."""
    maze = Arena.from_sources(level, rules).get_maze(0, 0)
    game_indices = np.arange(60_000 // len(maze.tiles) + 8)
    boards = 1 + game_indices % min(24, maze.rules.last_board)
    rates = []
    for _ in range(5):
        runner = Runner(agent, maze)
        games = StateBatch.start_games(maze, game_indices * RNG_KEY_STRIDE, boards)
        seconds = measure_seconds(partial(runner.play_games, games, 500), repeat_count=1)
        rates.append(runner.move_count / seconds)
    return statistics.median(rates)


@pacnet.sensor("benchmark_blinky")
def read_blinky_proximity(view: pacnet.View) -> float:
    return 1 / (1 + view.distance[view.tile, view.game.ghosts[0].tile])


def report_move_rates() -> None:
    def report_rate(title: str, rate: float) -> None:
        print_row([f"Complete moves, {title}", f"{rate:,.0f}/s"])

    agent = pacnet.load_agent("pretrained")
    for name, level in LEVELS.items():
        tile_count = len(Arena.from_sources(level).get_maze(0, 0).tiles)
        report_rate(f"`{name}` ({tile_count:,} tiles)", measure_move_rate(agent, level))
    variants = {
        "`basic` sensors": agent.with_sensors(["basic"]),
        "a user's sensor added": agent.with_sensors([*agent.sensors, "benchmark_blinky"]),
        "raw sensors": pacnet.Agent.new(sensors="raw"),
    }
    for title, variant in variants.items():
        report_rate(title, measure_move_rate(variant, "classic"))
    report_rate("`berkeley` rules", measure_move_rate(agent, "small", "berkeley"))


def report_lookahead_rates() -> None:
    lookahead = pacnet.Lookahead(pacnet.load_agent("pretrained"))
    move_count = 100

    def play_moves(game: pacnet.Game) -> None:
        for _ in range(move_count):
            game.step(lookahead(game.batch)[0])

    for name, level in LEVELS.items():
        game = pacnet.new_game(level, pacnet.Rules(lives=99))
        seconds = measure_seconds(partial(play_moves, game))
        print_row([f"Look-ahead, `{name}`", f"{move_count / seconds:,.0f} moves/s"])


def report_python_policy_rates() -> None:
    """Time a NumPy network with 64 hidden units on the `basic` sensors, similar to `greedy`."""
    sensor_names = pacnet.Agent.new(sensors="basic").sensors
    greedy_weights = {"pellet_way": 1, "hunters_way": -2.5, "reverse": -0.1}
    skip_weights = np.array([greedy_weights.get(name, 0) for name in sensor_names], np.float32)
    rng = np.random.default_rng(0)
    hidden_weights = rng.normal(0, 0.02, (len(sensor_names), 64)).astype(np.float32)
    output_weights = rng.normal(0, 0.02, 64).astype(np.float32)

    def score_actions(inputs: np.ndarray) -> np.ndarray:
        rows = inputs.reshape(-1, len(sensor_names))
        outputs = rows @ skip_weights + np.maximum(rows @ hidden_weights, 0) @ output_weights
        return outputs.reshape(-1, 4)

    def select_action(game: pacnet.Game) -> int:
        return max(game.legal_actions, key=score_actions(game.sensors("basic"))[0].__getitem__)

    @pacnet.batched
    def select_actions(batch: pacnet.Batch) -> np.ndarray:
        return np.where(batch.legal, score_actions(batch.sensors("basic")), -np.inf).argmax(axis=1)

    def measure_rate(play_games: Callable[[], Any]) -> float:
        move_count = play_games().moves
        return move_count / measure_seconds(play_games)

    cases: list[tuple[str, Any, int]] = [
        ("one game at a time", select_action, 5),
        ("batched", select_actions, 100),
        ("batched", select_actions, 2000),
    ]
    for name, policy, game_count in cases:
        evaluate_rate = measure_rate(partial(pacnet.evaluate, policy, game_count))
        record_rate = measure_rate(partial(pacnet.record, policy, game_count))
        title = f"A network in NumPy, {name}, {game_count:,} games: `evaluate`; `record`"
        print_row([title, f"{evaluate_rate:,.0f}; {record_rate:,.0f} moves/s"])


def measure_step_rate(level: LevelSource, observation_type: str, env_count: int) -> float:
    envs = gymnasium.make_vec(
        "pacnet.gym:PacNet-v0", env_count, level=level, observation=observation_type
    )
    envs.reset(seed=0)
    actions = np.random.default_rng(0).integers(4, size=(50, env_count))

    def run_steps() -> None:
        for step_actions in actions:
            envs.step(step_actions)

    return actions.size / measure_seconds(run_steps)


def report_observation_rates() -> None:
    env_count = 64
    for observation_type in ("state", "sensors", "grid", "pixels"):
        classic_rate = measure_step_rate("classic", observation_type, env_count)
        large_rate = measure_step_rate(LARGE_LEVEL, observation_type, env_count)
        title = f"{env_count} environments, `{observation_type}`: `classic`; large"
        print_row([title, f"{classic_rate:,.0f}; {large_rate:,.0f} steps/s"])


def report_parallel_speedups() -> None:
    agent = pacnet.load_agent("pretrained")
    game_options: dict[str, Any] = {"level": "classic", "rules": pacnet.Rules(last_board=6)}
    recording = pacnet.record(agent, 32, **game_options)
    filter_settings = pacnet.FilterSettings(moves=400_000)
    tasks: dict[str, Callable[..., object]] = {
        "`evolve`": partial(pacnet.evolve, moves=2_000_000),
        "`record`": partial(pacnet.record, agent, 320, **game_options),
        "`record` of `greedy`'s short games": partial(pacnet.record, "greedy", 6000),
        "`filter`": partial(pacnet.filter_moves, recording, settings=filter_settings),
        "`eval`": partial(pacnet.evaluate, agent, 320, **game_options),
    }
    for name, task in tasks.items():
        serial_seconds = measure_seconds(partial(task, workers=1), repeat_count=1)
        parallel_seconds = measure_seconds(partial(task, workers=2), repeat_count=1)
        print_row([f"{name}, two cores against one", f"{serial_seconds / parallel_seconds:.2f}×"])


def can_clear_board(agent: pacnet.Agent) -> bool:
    """Apply the success criterion of `examples/maskable_ppo.py`."""

    def select_actions(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return np.where(masks[:, :4], agent.score_inputs(observations), -np.inf).argmax(axis=1)

    return count_cleared_games(select_actions, agent.sensors) >= REQUIRED_CLEAR_COUNT


def report_time_to_first_board() -> None:
    """Time the first training, in a doubling series of budgets, whose agent clears a board."""
    for seed in range(3):
        for doubling_count in range(10):
            move_budget = 10_000 * 2**doubling_count
            trained, seconds = time_call(pacnet.train, moves=move_budget, seed=seed, workers=1)
            if can_clear_board(trained.agent):
                title = f"`train --seed {seed}` until it clears a board"
                print_row([title, f"{seconds:.1f} CPU s"])
                break


def report_startup_times(directory: Path) -> None:
    eval_arguments = ["eval", "--games", "1", "--last-board", "1"]
    commands = {
        "`--help`": ["--help"],
        "`info classic`": ["info", "classic"],
        "`eval` of one board": eval_arguments,
        "`play --save` a PNG": ["play", "--save", "a.png", "--force"],
    }
    for title, arguments in commands.items():
        durations = [measure_command(directory, *arguments).seconds for _ in range(3)]
        print_row([title, f"{statistics.median(durations):.2f} s"])
    usage = measure_command(directory, *eval_arguments, NUMBA_CACHE_DIR=str(directory / "cold"))
    print_row(["`eval` of one board, with an empty kernel cache", f"{usage.seconds:.1f} s"])
    usage = measure_command(directory, "play", "--save", "a.gif")
    print_row(["`play --save` a GIF", f"{usage.seconds:.1f} s"])


def report_experiment_commands(directory: Path) -> None:
    """Run each command that trains or analyzes an agent, on a small maze and a large one."""
    (directory / "large.lay").write_text(LARGE_LEVEL.text, encoding="utf-8")
    templates = [
        "evolve --moves 500000 --level LEVEL",
        "evolve --grow --moves 500000 --level LEVEL",
        "train --sensors raw --teacher pretrained --moves 500000 --level LEVEL",
        "train --sensors raw --moves 500000 --level LEVEL",
        "grid evolve --vary population=16,32 --moves 50000 --games 2 --level LEVEL -o NAME",
        "compare NAME -o NAME.png",
        "play NAME/population=16,seed=0 --generation 0 --generation 1 --save NAME.gif",
        "explain pretrained --level LEVEL",
    ]
    for template in templates:
        usages = []
        for name, level in {"on-small": "small", "on-large": "large.lay"}.items():
            arguments = template.replace("LEVEL", level).replace("NAME", name).split()
            usages.append(measure_command(directory, *arguments))
        print_row([f"`{template}`: small; large", "; ".join(map(str, usages))])


def build_maze_tables(level: pacnet.Level) -> object:
    return Maze(level, pacnet.Rules()).tables


def report_large_maze_loading(directory: Path) -> None:
    open_area_rows = [
        "#" * 73,
        "#P" + "." * 70 + "#",
        *["#" + "." * 71 + "#"] * 69,
        "#" + "." * 67 + "GGGG#",
        "#" * 73,
    ]
    level_texts = {"corridors": LARGE_LEVEL.text, "one open area": "\n".join(open_area_rows)}
    path = directory / "big.lay"
    for name, text in level_texts.items():
        level = pacnet.parse_level(text)
        path.write_text(text, encoding="utf-8")
        seconds = measure_seconds(partial(build_maze_tables, level), repeat_count=1)
        usage = measure_command(directory, "eval", "random", "--games", 1, "--level", path)
        tile_count = len(Maze(level, pacnet.Rules()).tiles)
        print_row([f"Loading {tile_count:,} tiles of {name}", usage._replace(seconds=seconds)])


def report_large_recording(directory: Path) -> None:
    raw_path = directory / "raw.npz"
    filtered_path = directory / "filtered.npz"
    usage = measure_command(
        directory, "record", "pretrained", "--level", "classic", "--games", 16, "-o", raw_path
    )
    move_count = pacnet.load_recording(raw_path).moves
    print_row([f"`record` {move_count:,} moves", f"{usage.seconds:.0f} s"])

    options_by_command = {
        "filter": ["-o", str(filtered_path), "--moves", "1000000"],
        "finetune": ["-o", "tuned.npz", "--imitate", "--epochs", "1"],
    }
    for command, options in options_by_command.items():
        seconds, megabytes = measure_command(directory, command, raw_path, *options)
        print_row([f"`{command}` of them", f"{seconds:.0f} s, {megabytes:,.0f} MB"])

    raw_size = raw_path.stat().st_size / move_count
    filtered_size = filtered_path.stat().st_size / move_count
    print_row(["On disk: raw; filtered", f"{raw_size:.1f}; {filtered_size:.1f} bytes a move"])
    seconds = measure_seconds(
        lambda: sum(map(len, pacnet.load_recording(filtered_path))), repeat_count=1
    )
    print_row(["Loading and unpacking them all", f"{seconds:.1f} s"])


def main() -> None:
    print_header(["Work", "Measured"])
    pacnet.train(level="tiny", moves=50_000, rounds=1)  # compiles the kernels before any timing
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        parts: dict[str, Callable[[], None]] = {
            "moves": report_move_rates,
            "policies": report_lookahead_rates,
            "python_policies": report_python_policy_rates,
            "observations": report_observation_rates,
            "scaling": report_parallel_speedups,
            "first_board": report_time_to_first_board,
            "start_up": partial(report_startup_times, directory),
            "experiments": partial(report_experiment_commands, directory),
            "big_maze": partial(report_large_maze_loading, directory),
            "big_recording": partial(report_large_recording, directory),
        }
        for name in sys.argv[1:] or parts:
            parts[name]()


if __name__ == "__main__":
    main()
