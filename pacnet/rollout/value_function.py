"""`ValueFunction`: a sparse network that predicts the reward that follows an afterstate."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from numpy.typing import ArrayLike

from pacnet.engine.arena import Arena
from pacnet.engine.maze import Maze, compile_maze
from pacnet.errors import PacnetError, check_number
from pacnet.nn.sparse import SparseNetwork
from pacnet.sensors.afterstate import (
    SHARED_FEATURE_COUNT,
    SUMMARY_FEATURE_COUNT,
    TileFeatures,
    build_empty_tile_features,
    build_tile_features,
)
from pacnet.storage.archive import Header

_HIDDEN_SIZES = (64, 32)
_DISCOUNT = 0.997
# The shaped reward's terms, in boards' points or in a pellet's share of them.
_DEATH_PENALTY_IN_BOARDS = 1.2
_CLEAR_BONUS_IN_BOARDS = 0.2
_DISTANCE_PRIOR_IN_PELLETS = 0.5


class ValueReward(NamedTuple):
    """What a value function predicts: the discounted sum of points and of these terms.

    An episode ends with a death, a stall or a cleared board.
    """

    discount: float  # per move
    output_scale: float  # the points that a network output of 1 stands for
    death_penalty: float  # also for a stall
    clear_bonus: float
    hunger_penalty: float  # per move, at the stall limit
    distance_prior: float  # the network learns the value less this per move to the nearest pellet


def derive_value_reward(maze: Maze, name: str) -> ValueReward:
    """Return the reward `name` (`score` or `shaped`), in proportion to the points of `maze`."""
    board_points = float(maze.reward_scale.board_points)
    score_only = ValueReward(_DISCOUNT, board_points, 0.0, 0.0, 0.0, 0.0)
    if name == "score" or maze.rules.turns:  # a game in turns scores time, deaths and wins itself
        return score_only
    pellet_points = board_points / int(maze.record.pellets)
    return score_only._replace(
        death_penalty=_DEATH_PENALTY_IN_BOARDS * board_points,
        clear_bonus=_CLEAR_BONUS_IN_BOARDS * board_points,
        hunger_penalty=pellet_points,
        distance_prior=_DISTANCE_PRIOR_IN_PELLETS * pellet_points,
    )


@lru_cache(maxsize=16)
def _lay_out_levels(arena: Arena) -> list[tuple[Maze, TileFeatures]]:
    """Give each fixed level of `arena` a block of tile features, after the shared features."""
    blocks = []
    first_index = SHARED_FEATURE_COUNT
    for level in dict.fromkeys(filter(None, arena.levels)):
        maze = compile_maze(level, arena.rules)
        features = build_tile_features(maze, first_index)
        blocks.append((maze, features))
        first_index = features.end
    return blocks


def _count_features(arena: Arena) -> int:
    return max(
        (features.end for _, features in _lay_out_levels(arena)), default=SHARED_FEATURE_COUNT
    )


@lru_cache(maxsize=64)
def _has_same_boards(arena: Arena, maze: Maze) -> bool:
    """Whether the boards of `maze` are among those of `arena`. Lives and prices may differ."""
    if maze.level not in arena.levels or maze.rules.last_board > arena.rules.last_board:
        return False
    trained_values = arena.rules.get_values()
    return all(
        value == trained_values[name]
        for name, value in maze.rules.get_values().items()
        if name not in ("lives", "last_board") and not name.startswith("prices")
    )


@dataclass(frozen=True, eq=False)
class ValueFunction:
    """Predicts the discounted reward that follows an afterstate, from its one-hot features.

    Attributes:
        network: Maps the active features to the value, in units of `reward.output_scale`.
        arena: The levels whose tiles have features, and the rules of training.
        reward: The reward that it predicts.
        trained_moves: The moves learnt from so far, by which the learning rate decays.
    """

    network: SparseNetwork
    arena: Arena
    reward: ValueReward
    trained_moves: int = 0

    def __post_init__(self) -> None:
        check_number("trained_moves", self.trained_moves, 0, 10**15)
        if not (all(map(math.isfinite, self.reward)) and self.reward.output_scale > 0):
            raise PacnetError(f"the value function's reward is invalid: {self.reward}")
        expected_count = _count_features(self.arena)
        if self.network.sizes[0] != expected_count:
            raise PacnetError(
                f"a value function for {self.arena.name} needs {expected_count} inputs, "
                f"not {self.network.sizes[0]}"
            )

    @staticmethod
    def create(arena: Arena, reward_name: str, seed: int) -> ValueFunction:
        """Return an untrained value function for `arena`, with weights drawn from `seed`."""
        network = SparseNetwork((_count_features(arena), *_HIDDEN_SIZES, 1), seed=seed)
        # These suffice to make the neurons differ. Random weights of rare features would be noise.
        network.embeddings[SUMMARY_FEATURE_COUNT:] = 0
        reward = derive_value_reward(arena.get_maze(0, 0), reward_name)
        return ValueFunction(network, arena, reward)

    def with_weights(self, weights: ArrayLike, trained_moves: int) -> ValueFunction:
        """Return a copy with other flat `weights`, which result from `trained_moves` moves."""
        network = self.network.with_weights(weights)
        return replace(self, network=network, trained_moves=trained_moves)

    def get_tile_features(self, maze: Maze) -> TileFeatures:
        """Return the block of features for the tiles of `maze`, which is empty if it has none."""
        for trained_maze, features in _lay_out_levels(self.arena):
            if trained_maze.level == maze.level and trained_maze.index == maze.index:
                return features
        return build_empty_tile_features()

    def is_trained_for(self, maze: Maze) -> bool:
        """Whether `maze` is a training level, and its boards play as they did in training."""
        return self.trained_moves > 0 and _has_same_boards(self.arena, maze)

    def to_header(self) -> Header:
        """Return everything but the weights, for a file's JSON header."""
        return {
            "layers": self.network.sizes,
            "reward": self.reward._asdict(),
            "trained_moves": self.trained_moves,
            **self.arena.to_json(),
        }

    @staticmethod
    def from_header(header: Header, weights: ArrayLike) -> ValueFunction:
        """Rebuild a value function from `to_header`'s result and its flat `weights`."""
        return ValueFunction(
            network=SparseNetwork(header["layers"], weights),
            arena=Arena.from_json(header),
            reward=ValueReward(**{name: float(value) for name, value in header["reward"].items()}),
            trained_moves=header["trained_moves"],
        )
