"""The public members that the single and the vector environment share."""

from dataclasses import replace

from gymnasium.envs.registration import EnvSpec

from pacnet.engine.batch import StateBatch
from pacnet.errors import check_number
from pacnet.game import Game
from pacnet.gym.env_state import EnvState
from pacnet.gym.spec import serialize_kwargs

#: For error messages.
ACTION_HELP = "0 up, 1 left, 2 down, 3 right, 4 stop"


class EnvMixin:
    """Access to an environment's spec and to its live games."""

    _state: EnvState
    _spec: EnvSpec | None = None

    @property
    def spec(self) -> EnvSpec | None:
        """The spec from which Gymnasium made the environment, with JSON-serializable keywords."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        if spec is not None:
            spec = replace(spec, kwargs=serialize_kwargs(spec.kwargs, self._state.arena))
        self._spec = spec

    def game(self, index: int = 0) -> Game:
        """Return one live game, whose setters validate their arguments and edit the environment.

        If each episode draws its maze, call this again after each reset.

        Args:
            index: The game's index in a vector environment.

        Returns:
            A `Game` that shares its state with the environment.

        Raises:
            PacnetError: If `index` is not the index of a game.
        """
        check_number("index", index, 0, self._state.game_count - 1)
        return Game(self._state.get_state_view(index))

    @property
    def games(self) -> StateBatch:
        """The raw `states` and `pellets` of all games. `step` rejects out-of-range edits to them.

        Raises:
            PacnetError: If the games have separate mazes. Use `game(index)` then.
        """
        return self._state.get_state_view(None)
