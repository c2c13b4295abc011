"""Evolve a swarm of UFOs that avoid each other and the window's edges, with `pacnet.nn` alone.

    python examples/ufos.py                   evolve, then show the swarm before and after
    python examples/ufos.py --save ufos.png   the same as an image, with no display

Every UFO of a swarm has the same network. It observes its nearest neighbor and the four edges, and
chooses a direction. Its speed is constant, because hovering would be a trivial solution.
"""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pacnet.nn import Evolution, EvolutionSettings, Network

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
import pygame

type Array = NDArray[np.float64]

# Distances are fractions of the side of the square world.
UFO_COUNT = 12
RADIUS = 0.03
SPEED = 0.012  # per step
START_JITTER = 0.06
VELOCITY_WEIGHT = 0.7  # of the previous direction, which gives a UFO inertia
STEERING_WEIGHT = 0.3  # of the direction that the network chooses
EPISODE_STEPS = 100
TEST_EPISODE_COUNT = 20
LAYER_SIZES = (6, 8, 2)
EPSILON = 1e-9

PANEL_PIXELS = 420
TRAIL_STEPS = 40
FRAMES_PER_SECOND = 30
ANIMATION_SECONDS = 60


def sample_start_positions(episode_count: int, rng: np.random.Generator) -> Array:
    """Return positions [episode, UFO, x or y] on a jittered grid, so that no UFOs touch."""
    grid = np.stack(np.meshgrid(np.linspace(0.2, 0.8, 4), np.linspace(0.25, 0.75, 3)), axis=-1)
    jitter = rng.uniform(-START_JITTER, START_JITTER, (episode_count, UFO_COUNT, 2))
    return grid.reshape(UFO_COUNT, 2) + jitter


def find_nearest_neighbors(positions: Array) -> tuple[Array, Array]:
    """Return each UFO's unit direction [..., 2] and distance [..., 1] to its nearest neighbor."""
    points = positions[..., 0] + 1j * positions[..., 1]
    offsets = points[..., None, :] - points[..., :, None]
    distances = np.where(np.eye(UFO_COUNT, dtype=bool), np.inf, np.abs(offsets))
    offset = np.take_along_axis(offsets, distances.argmin(axis=-1)[..., None], axis=-1)
    distance = np.abs(offset)
    direction = np.concatenate([offset.real, offset.imag], axis=-1) / (distance + EPSILON)
    return direction, distance


def compute_observations(positions: Array) -> Array:
    """Return six inputs that grow with proximity: the neighbor (x and y), and each edge."""
    direction, distance = find_nearest_neighbors(positions)
    distances = np.concatenate([distance, positions, 1 - positions], axis=-1)
    proximity = 4 * RADIUS / (distances + RADIUS)
    return np.concatenate([direction * proximity[..., :1], proximity[..., 1:] / 2], axis=-1)


def find_collisions(positions: Array) -> NDArray[np.bool_]:
    """Return whether each UFO touches a neighbor or an edge."""
    _, distance = find_nearest_neighbors(positions)
    touches_edge = (np.minimum(positions, 1 - positions) <= RADIUS).any(axis=-1)
    return (distance[..., 0] < 2 * RADIUS) | touches_edge


def normalize_vectors(vectors: NDArray[np.floating]) -> Array:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / (lengths + EPSILON), float)


def simulate_swarms(
    networks: Sequence[Network], start_positions: Array, step_count: int = EPISODE_STEPS
) -> Array:
    """Run each network from the same start. Return [step, network, episode, UFO, x or y]."""
    positions = np.stack([start_positions] * len(networks))
    directions = np.zeros_like(positions)
    trajectories = [positions]
    for _ in range(step_count):
        observations = compute_observations(positions)
        outputs = [network(inputs) for network, inputs in zip(networks, observations, strict=True)]
        steering = normalize_vectors(np.stack(outputs))
        directions = normalize_vectors(VELOCITY_WEIGHT * directions + STEERING_WEIGHT * steering)
        positions = np.clip(positions + SPEED * directions, 0, 1)
        trajectories.append(positions)
    return np.array(trajectories)


def compute_collision_rates(trajectories: Array) -> Array:
    """Return, for each network, the fraction of the time that its UFOs spend in a collision."""
    step_rates = [find_collisions(positions).mean(axis=(1, 2)) for positions in trajectories]
    return np.asarray(np.mean(step_rates, axis=0))


def evolve_network(generation_count: int, seed: int) -> tuple[Network, Network]:
    """Return the initial and the evolved network. Each generation has new start positions."""
    rng = np.random.default_rng(seed)
    initial_network = Network(LAYER_SIZES, seed=seed)
    settings = EvolutionSettings(population=32, mutation_size=0.3)
    evolution = Evolution(initial_network, settings, seed)
    for _ in range(generation_count):
        networks = [initial_network.with_weights(genome) for genome in evolution.ask()]
        trajectories = simulate_swarms(networks, sample_start_positions(1, rng))
        evolution.tell(-compute_collision_rates(trajectories))
    return initial_network, initial_network.with_weights(evolution.centre)


def draw_ufo(panel: pygame.Surface, x: float, y: float, is_colliding: bool) -> None:
    radius = RADIUS * PANEL_PIXELS
    pygame.draw.circle(panel, "#bfe9ff", (x, y - 0.25 * radius), 0.5 * radius)
    hull_rect = (x - radius, y - 0.3 * radius, 2 * radius, 0.8 * radius)
    pygame.draw.ellipse(panel, "#ff5252" if is_colliding else "#69f0ae", hull_rect)


def draw_swarms(screen: pygame.Surface, trajectories: Array, titles: Sequence[str]) -> None:
    """Draw the last step of each network's first episode, side by side. Colliding UFOs are red."""
    pygame.font.init()
    font = pygame.font.Font(None, 24)
    for network_index, title in enumerate(titles):
        panel = screen.subsurface(network_index * PANEL_PIXELS, 0, PANEL_PIXELS, PANEL_PIXELS)
        panel.fill("#0b1026")
        trajectory = trajectories[:, network_index, 0]
        for trail in trajectory[-TRAIL_STEPS:].swapaxes(0, 1) * PANEL_PIXELS:
            pygame.draw.aalines(panel, "#35467f", closed=False, points=trail.tolist())
        collisions = find_collisions(trajectory[-1])
        for (x, y), is_colliding in zip(trajectory[-1] * PANEL_PIXELS, collisions, strict=True):
            draw_ufo(panel, x, y, is_colliding)
        pygame.draw.rect(panel, "#8090c0", panel.get_rect(), width=1)
        panel.blit(font.render(title, antialias=True, color="white"), (10, 8))


def show_animation(trajectories: Array, titles: Sequence[str]) -> None:
    screen = pygame.display.set_mode((2 * PANEL_PIXELS, PANEL_PIXELS))
    clock = pygame.time.Clock()
    pygame.display.set_caption("UFOs")
    for step_count in range(2, len(trajectories)):  # a trail needs two points
        if pygame.event.get(pygame.QUIT):
            break
        draw_swarms(screen, trajectories[:step_count], titles)
        pygame.display.flip()
        clock.tick(FRAMES_PER_SECOND)
    pygame.display.quit()


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Evolve UFOs that avoid each other.")
    parser.add_argument("--generations", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--save", type=Path, metavar="FILE.png", help="draw to a file instead")
    options = parser.parse_args(arguments)
    if min(options.generations, options.seed) < 0:
        parser.error("--generations and --seed cannot be negative")
    if options.save and not options.save.parent.is_dir():
        parser.error(f"{options.save.parent}: no such directory")

    networks = evolve_network(options.generations, options.seed)
    test_rng = np.random.default_rng([options.seed, 1])
    test_positions = sample_start_positions(TEST_EPISODE_COUNT, test_rng)
    trajectories = simulate_swarms(networks, test_positions)
    collision_rates = compute_collision_rates(trajectories)
    titles = [
        f"{name}: colliding {rate:.1%} of the time"
        for name, rate in zip(("Before", "After"), collision_rates, strict=True)
    ]
    print(*titles, sep="\n")
    if options.save:
        image = pygame.Surface((2 * PANEL_PIXELS, PANEL_PIXELS))
        draw_swarms(image, trajectories, titles)
        pygame.image.save(image, options.save)
    else:
        step_count = ANIMATION_SECONDS * FRAMES_PER_SECOND
        show_animation(simulate_swarms(networks, test_positions[:1], step_count), titles)


if __name__ == "__main__":
    main()
