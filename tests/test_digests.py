"""Seeded results, pinned so that a refactoring cannot change them unnoticed.

A deliberate change of the rules, sensors or learners updates the digests in the same commit.
"""

import hashlib
import platform

import gymnasium
import numpy as np
import pytest

import pacnet
import pacnet.gym

pytestmark = pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64"),
    reason="the digests depend on the platform's floating-point library",
)

SIMD_EXTENSIONS = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
HAS_AVX512 = any(name.startswith(("AVX512", "X86_V4")) for name in SIMD_EXTENSIONS)
SHORT_GAME = {"level": "small", "rules": pacnet.Rules(last_board=2), "workers": 1}


def compute_digest(*arrays):
    data = b"".join(np.ascontiguousarray(array).tobytes() for array in arrays)
    return hashlib.sha256(data).hexdigest()[:12]


@pytest.mark.parametrize(
    ("rules", "observation", "expected"),
    [
        ("arcade", "sensors", "60f57edb17ae"),
        ("berkeley", "sensors", "16136e025d22"),
        ("atari", "state", "9930e60a5d4e"),
        ("arcade", "grid", "dbd8559a4af3"),
    ],
)
def test_vector_rollout_digest(rules, observation, expected):
    envs = gymnasium.make_vec("PacNet-v0", 8, rules=rules, observation=observation, reward="shaped")
    arrays = [envs.reset(seed=0)[0]]
    for actions in np.random.default_rng(0).integers(4, size=(400, 8)):
        arrays.extend(envs.step(actions)[:4])
    envs.close()
    assert compute_digest(*arrays) == expected


@pytest.mark.parametrize(
    ("agent", "options", "expected"),
    [
        ("pretrained", {"rules": pacnet.Rules(last_board=23), "board": 21}, "1d6eb3282913"),
        ("pretrained", {"rules": pacnet.Rules(last_board=1), "lookahead": True}, "bd1d32b91ed5"),
        ("pretrained", {"rules": "berkeley", "level": "small"}, "2acbe02d01ba"),
    ],
)
def test_recording_digest(agent, options, expected):
    recording = pacnet.record(agent, 3, workers=1, **options)
    directions = [recording.game(index).directions() for index in range(3)]
    assert compute_digest(recording.scores, *directions) == expected


@pytest.mark.parametrize(("grow", "expected"), [(False, "bf24790fc5ec"), (True, "3ec2282b9bea")])
def test_evolution_digest(grow, expected):
    settings = pacnet.EvolutionSettings(population=12, grow=grow)
    steps = []
    pacnet.evolve(evolution=settings, moves=60_000, progress=steps.append, **SHORT_GAME)
    assert compute_digest(steps[-1].agent.network.weights) == expected


@pytest.mark.skipif(HAS_AVX512, reason="pinned with AVX2; NumPy's exp has another AVX-512 kernel")
@pytest.mark.parametrize(
    ("teacher", "expected"), [(None, "6f9f0bfee106"), ("greedy", "5846c0ce3033")]
)
def test_round_digest(teacher, expected):
    agent = pacnet.Agent.new(sensors="basic")
    options = {"rounds": 2, "round_moves": 50_000, "teacher": teacher}
    if teacher is None:
        options |= {"generations": 3, "evolution": pacnet.EvolutionSettings(population=12)}
    steps = []
    trained = pacnet.train(agent, progress=steps.append, **options, **SHORT_GAME)
    scores = [entry.score for entry in trained.journal.entries]
    assert compute_digest(steps[-1].agent.network.weights, scores) == expected
