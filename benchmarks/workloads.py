"""Equivalent workloads for pacnet and for each peer. This module runs in the peers' environment.

Each `make_` function does the setup, and returns a function that does some work and returns its
amount: steps, generations or examples.
"""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from pacnet.nn import Backprop, BackpropSettings, Evolution, EvolutionSettings, Examples, Network

type Workload = Callable[[], int]

ENV_ID = "pacnet.gym:PacNet-v0"
MIN_STEPS_PER_GAME = 61
PUFFERLIB_OBSERVATION_SIZE = 291

POPULATION_SIZE = 256
GENOME_SIZE = 1000
GENERATIONS_PER_SCAN = 10

INPUT_SIZE = 32
HIDDEN_SIZE = 32
CLASS_COUNT = 4
BATCH_SIZE = 256
EXAMPLE_COUNT = 25_600


def _sample_actions(game_count: int, total_steps: int) -> NDArray[np.int64]:
    """Return random directions [step, game], drawn in advance so that they are not timed."""
    steps_per_game = max(total_steps // game_count, MIN_STEPS_PER_GAME)
    return np.random.default_rng(0).integers(4, size=(steps_per_game, game_count))


def _make_vector_steps(envs: gymnasium.vector.VectorEnv, actions: NDArray[np.int64]) -> Workload:
    envs.reset(seed=0)

    def run_steps() -> int:
        for step_actions in actions:
            envs.step(step_actions)
        return actions.size

    return run_steps


def make_pacnet_steps(game_count: int, **options: Any) -> Workload:
    envs = gymnasium.make_vec(ENV_ID, game_count, **options)
    return _make_vector_steps(envs, _sample_actions(game_count, total_steps=2**14))


def make_ale_steps(game_count: int, height: int, width: int, grey: bool) -> Workload:
    """Ms. Pac-Man at four frames a step, without frame stacking, max pooling or no-op starts."""
    from ale_py.vector_env import AtariVectorEnv

    envs = AtariVectorEnv(
        "ms_pacman",
        game_count,
        num_threads=1,
        img_height=height,
        img_width=width,
        grayscale=grey,
        stack_num=1,
        maxpool=False,
        noop_max=0,
    )
    actions = _sample_actions(game_count, total_steps=0) + 1  # action 0 is NOOP
    return _make_vector_steps(envs, actions)


def make_pacnet_single_steps() -> Workload:
    env = gymnasium.make(ENV_ID, observation="state")
    actions = _sample_actions(1, total_steps=4096)
    env.reset(seed=0)

    def run_steps() -> int:
        for action in actions[:, 0].tolist():
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return actions.size

    return run_steps


def make_pufferlib_steps(game_count: int) -> Workload:
    """Its C module called directly, with its defaults: no Python class, logging or copies."""
    import binding

    actions = _sample_actions(game_count, total_steps=2**16).astype(np.int32)
    buffers = {  # in the order of the parameters of `vec_init`
        "observations": np.zeros((game_count, PUFFERLIB_OBSERVATION_SIZE), np.float32),
        "actions": np.zeros(game_count, np.int32),
        "rewards": np.zeros(game_count, np.float32),
        "terminated": np.zeros(game_count, bool),
        "truncated": np.zeros(game_count, bool),
    }
    seed = 0
    envs = binding.vec_init(
        *buffers.values(),
        game_count,
        seed,
        randomize_starting_position=0,
        min_start_timeout=0,
        max_start_timeout=49,
        frightened_time=35,
        max_mode_changes=6,
        scatter_mode_length=70,
        chase_mode_length=140,
    )
    binding.vec_reset(envs, seed)

    def run_steps() -> int:
        # Referring to `buffers` here keeps alive all the arrays that the C code writes to.
        action_buffer = buffers["actions"]
        for step_actions in actions:
            action_buffer[:] = step_actions
            binding.vec_step(envs)
        return actions.size

    return run_steps


def make_jumanji_steps(game_count: int) -> Workload:
    """Many steps in one compiled scan, which computes no resets and only the last observation."""
    import jax
    from jumanji.environments import PacMan

    env = PacMan()
    actions = jax.numpy.asarray(_sample_actions(game_count, total_steps=4096))
    rng_keys = jax.random.split(jax.random.PRNGKey(0), game_count)
    initial_state, _ = jax.jit(jax.vmap(env.reset))(rng_keys)

    def step_games(state: Any, step_actions: Any) -> tuple[Any, Any]:
        state, timestep = jax.vmap(env.step)(state, step_actions)
        return state, timestep.reward

    scan_steps = jax.jit(lambda state, actions: jax.lax.scan(step_games, state, actions))

    def run_steps() -> int:
        jax.block_until_ready(scan_steps(initial_state, actions))
        return int(actions.size)

    return run_steps


def make_pacnet_evolution() -> Workload:
    output_size = 40
    input_size = GENOME_SIZE // output_size - 1  # each output also has a bias
    evolution = Evolution(Network([input_size, output_size]), EvolutionSettings(POPULATION_SIZE))

    def run_generation() -> int:
        evolution.tell(evolution.ask()[:, 0])  # the first gene serves as the fitness
        return 1

    return run_generation


def make_evosax_evolution(rng_name: str) -> Workload:
    """Several generations in one compiled scan, with the named random number generator."""
    import jax
    from evosax.algorithms import SimpleGA

    algorithm = SimpleGA(POPULATION_SIZE, jax.numpy.zeros(GENOME_SIZE))
    params = algorithm.default_params.replace(crossover_rate=0.5)
    initial_key = jax.random.key(0, impl=rng_name)
    initial_genomes = jax.random.normal(initial_key, (POPULATION_SIZE, GENOME_SIZE))
    initial_state = algorithm.init(initial_key, initial_genomes, initial_genomes[:, 0], params)
    rng_keys = jax.random.split(initial_key, GENERATIONS_PER_SCAN)

    def step_generation(state: Any, rng_key: Any) -> tuple[Any, None]:
        genomes, state = algorithm.ask(rng_key, state, params)
        return algorithm.tell(rng_key, genomes, genomes[:, 0], state, params)[0], None

    scan_generations = jax.jit(lambda state, keys: jax.lax.scan(step_generation, state, keys))

    def run_generations() -> int:
        jax.block_until_ready(scan_generations(initial_state, rng_keys))
        return GENERATIONS_PER_SCAN

    return run_generations


def _sample_dataset() -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """Return inputs and labels. The labels are random, so that no library's gradients vanish."""
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((EXAMPLE_COUNT, INPUT_SIZE), np.float32)
    return inputs, rng.integers(CLASS_COUNT, size=EXAMPLE_COUNT)


def make_pacnet_epoch() -> Workload:
    inputs, labels = _sample_dataset()
    examples = Examples(inputs, np.eye(CLASS_COUNT)[labels])
    settings = BackpropSettings(learning_rate=0.001, batch_size=BATCH_SIZE)
    trainer = Backprop(Network((INPUT_SIZE, HIDDEN_SIZE, CLASS_COUNT), "relu"), settings)

    def run_epoch() -> int:
        trainer.epoch(examples)
        return EXAMPLE_COUNT

    return run_epoch


def make_pytorch_epoch() -> Workload:
    import torch

    torch.set_num_threads(1)
    inputs, labels = map(torch.from_numpy, _sample_dataset())
    network = torch.nn.Sequential(
        torch.nn.Linear(INPUT_SIZE, HIDDEN_SIZE),
        torch.nn.ReLU(),
        torch.nn.Linear(HIDDEN_SIZE, CLASS_COUNT),
    )
    optimizer = torch.optim.Adam(network.parameters(), fused=True)

    def run_epoch() -> int:
        order = torch.randperm(EXAMPLE_COUNT)
        input_batches = inputs[order].split(BATCH_SIZE)
        label_batches = labels[order].split(BATCH_SIZE)
        for batch_inputs, batch_labels in zip(input_batches, label_batches, strict=True):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(network(batch_inputs), batch_labels).backward()
            optimizer.step()
        return EXAMPLE_COUNT

    return run_epoch


def make_scikit_learn_epoch() -> Workload:
    from sklearn.neural_network import MLPClassifier

    inputs, labels = _sample_dataset()
    network = MLPClassifier((HIDDEN_SIZE,), batch_size=BATCH_SIZE, alpha=0, random_state=0)
    network.partial_fit(inputs, labels, classes=np.arange(CLASS_COUNT))

    def run_epoch() -> int:
        network.partial_fit(inputs, labels)
        return EXAMPLE_COUNT

    return run_epoch
