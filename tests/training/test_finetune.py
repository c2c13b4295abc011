"""Examples from recordings, the dataset's shards, and `finetune`."""

import random

import numpy as np
import pytest

import pacnet
from pacnet import BackpropSettings, PacnetError, Rules, TuningSettings
from pacnet.nn import Examples
from pacnet.parallel.pool import WorkerPool
from pacnet.recordings.trajectories import FilterLabel
from pacnet.training import dataset
from pacnet.training.examples import (
    build_examples,
    compute_logits,
    rescale_logits,
    widen_hidden_layer,
)
from tests.helpers.training import get_weights

NEW_AGENT = pacnet.Agent.new([64], sensors="basic")
THIRTY_EPOCHS = TuningSettings(epochs=30)


@pytest.fixture(scope="module")
def greedy_games(yard):
    return pacnet.record("greedy", 60, level=yard, rules=Rules(last_board=3))


def test_examples_reproduce_recorded_choices(recording, evolved):
    examples = Examples.concatenate([build_examples(block, evolved) for block in recording])
    assert len(examples) == recording.moves
    choices = compute_logits(evolved.network, examples).argmax(axis=1)
    assert examples.targets[examples.starts[:-1] + choices].all()


def test_pre_failure_regrets_are_weighted_by_sampled_fraction(evolved):
    trajectories = pacnet.record("greedy", 1, rules=Rules(lives=1)).unpack_block(0)
    safe_move_count = len(trajectories) - 30
    trajectories.regrets[:] = trajectories.maze.reward_scale.min_death_cost / 4
    assert build_examples(trajectories, evolved).costs == pytest.approx(0.25, rel=0.001)
    trajectories.filter_labels[9:safe_move_count] = FilterLabel.ROUTINE
    examples = build_examples(trajectories, evolved)
    importance_weight = (10 / (safe_move_count + 1)) ** 0.5
    expected = [0.25] * 9 + [0.25 * importance_weight] * 30
    assert examples.costs[examples.starts[:-1], 0] == pytest.approx(expected, rel=0.001)


@pytest.mark.parametrize("hidden", [(), (3,), (3, 2)])
def test_widening_and_rescaling_preserve_choices(recording, hidden):
    agent = pacnet.Agent.new(hidden, seed=1, scale=1)
    examples = build_examples(recording.unpack_block(0), agent)
    wide_network = widen_hidden_layer(agent, 20, 0).network
    assert wide_network.sizes[1] == 20
    wide_logits = compute_logits(wide_network, examples)
    np.testing.assert_allclose(wide_logits, compute_logits(agent.network, examples), atol=1e-5)
    rescaled_logits = compute_logits(rescale_logits(wide_network, examples), examples)
    assert np.mean(rescaled_logits.argmax(axis=1) == wide_logits.argmax(axis=1)) > 0.99


@pytest.mark.parametrize("loss", ["softmax", "squared"])
def test_new_network_learns_recorded_policy(greedy_games, loss):
    settings = TuningSettings(BackpropSettings(loss), epochs=20)
    tuned = pacnet.finetune(greedy_games, NEW_AGENT, from_scratch=True, settings=settings)
    assert tuned.agreement > 0.9


def test_only_imitation_copies_worse_player(greedy_games):
    imitation = pacnet.finetune(greedy_games, "pretrained", imitate=True, settings=THIRTY_EPOCHS)
    assert imitation.agreement > 0.88
    validated = pacnet.finetune(greedy_games, "pretrained", settings=THIRTY_EPOCHS)
    assert not validated.improved
    assert validated.scores[0] > validated.scores[1]
    assert get_weights(validated.agent) == get_weights(pacnet.load_agent("pretrained"))


def test_regrets_let_new_network_outscore_noisy_recording():
    rng = np.random.default_rng(0)
    greedy = pacnet.load_agent("greedy")

    def select_noisy_action(game):
        if rng.random() < 0.15:
            return int(rng.integers(5))
        return int(np.nanargmax(greedy.score_batch(game.batch)))

    recording = pacnet.record(select_noisy_action, 20, rules=Rules(last_board=3))
    filtered = pacnet.filter_moves(recording, settings=pacnet.FilterSettings(moves=600_000))

    def train_and_evaluate(imitate):
        tuned = pacnet.finetune(
            filtered, NEW_AGENT, from_scratch=True, imitate=imitate, settings=THIRTY_EPOCHS
        )
        return pacnet.evaluate(tuned.agent, 60)

    with_regrets = train_and_evaluate(imitate=False)
    imitation = train_and_evaluate(imitate=True)
    assert with_regrets.against(imitation)["difference_ci95"][0] > 0
    assert with_regrets.mean_score > np.mean(recording.scores)


def test_shards_hold_each_move_once_except_held_out_games(greedy_games, monkeypatch):
    monkeypatch.setattr(dataset, "_MAX_IN_MEMORY_EXAMPLES", 1000)
    game_lengths = [len(greedy_games.game(index)) for index in range(60)]
    held_out_count = sum(game_lengths[9::10])
    data = dataset.Dataset([greedy_games], NEW_AGENT, WorkerPool(1), imitate=False)
    shard_sizes = [len(shard) for shard in data.iter_shards(np.random.default_rng(0))]
    assert len(shard_sizes) > 3
    assert len(data.get_held_out()) == held_out_count
    assert sum(shard_sizes) == sum(game_lengths) - held_out_count


def test_many_sensors_split_one_block_into_small_shards(monkeypatch):
    recordings = [pacnet.record("greedy", 1)]
    agent = pacnet.Agent.new([], sensors="raw")

    def list_shards():
        data = dataset.Dataset(recordings, agent, WorkerPool(1), imitate=True)
        return list(data.iter_shards(np.random.default_rng(0)))

    (all_examples,) = list_shards()
    monkeypatch.setattr(dataset, "_MAX_IN_MEMORY_EXAMPLES", len(all_examples))
    monkeypatch.setattr(dataset, "BLOCK_MOVES", len(all_examples))
    shards = list_shards()
    assert max(map(len, shards)) < len(all_examples) / 8
    rows = [row.tobytes() for shard in shards for row in shard.inputs]
    assert sorted(rows) == sorted(row.tobytes() for row in all_examples.inputs)


def test_duplicate_games_count_once_as_filtered_copy(recording, filtered):
    kwargs = {"agent": NEW_AGENT, "from_scratch": True, "settings": TuningSettings(epochs=2)}
    expected = pacnet.finetune(filtered, **kwargs)
    for sources in ([recording, filtered], [filtered, recording], [filtered, filtered]):
        tuned = pacnet.finetune(sources, **kwargs)
        assert tuned.games == expected.games
        assert tuned.copies == expected.copies + 30
        assert tuned.agreement == expected.agreement
        assert get_weights(tuned.agent) == get_weights(expected.agent)


def test_deterministic_games_leave_nothing_to_hold_out(yard):
    recording = pacnet.record("greedy", 12, level=yard, rules=Rules(ghosts=0, last_board=1))
    tuned = pacnet.finetune(recording, from_scratch=True)
    assert (tuned.games, tuned.copies, tuned.agreement) == (1, 11, None)


def test_finetune_delivers_agent_with_higher_validation_mean(evolved, filtered):
    bad_recording = pacnet.record(evolved.with_weights(-evolved.network.weights), 10)
    outcomes = set()
    for agent, recording in ((evolved, bad_recording), (NEW_AGENT, filtered)):
        tuned = pacnet.finetune(recording, agent, settings=THIRTY_EPOCHS)
        assert tuned.agent is (tuned.candidate if tuned.scores[1] > tuned.scores[0] else agent)
        assert tuned.moves + tuned.held_out_moves == tuned.usable_moves
        outcomes.add(tuned.improved)
    assert outcomes == {False, True}


def test_finetune_rejects_wrong_settings_type(filtered):
    with pytest.raises(PacnetError, match="settings must be of type TuningSettings"):
        pacnet.finetune(filtered, settings=BackpropSettings())


def test_finetune_reports_gain_and_progress(filtered):
    last_fractions = {}

    def record_progress(stage, fraction, message):
        last_fractions[stage] = fraction

    tuned = pacnet.finetune(filtered, "random", progress=record_progress)
    assert tuned.improved
    assert 0 < tuned.gain_ci95[0] < tuned.scores[1] - tuned.scores[0] < tuned.gain_ci95[1]
    assert list(last_fractions) == ["read", "finetune", "validate"]
    assert min(last_fractions.values()) > 0.9


def test_recordings_with_different_rules_require_rules_argument(yard, greedy_games):
    ghostless_games = pacnet.record("greedy", 1, level=yard, rules=Rules(ghosts=0, last_board=3))
    sources = [ghostless_games, greedy_games]
    kwargs = {"imitate": True, "settings": TuningSettings(epochs=1)}
    with pytest.raises(PacnetError, match=r"different rules \(ghosts\)"):
        pacnet.finetune(sources, **kwargs)
    assert pacnet.finetune(sources, rules="arcade", **kwargs).agent.arena.rules == Rules()


def test_target_is_direction_moved_not_key_pressed(yard):
    rng = random.Random(0)
    direction_offsets = [(-1, 0), (0, -1), (1, 0), (0, 1)]
    actions = []
    directions = []

    def press_random_key(game):
        action = rng.randrange(5)
        row, column = game.pacman
        game.step(action)
        offset = (game.pacman[0] - row, game.pacman[1] - column)
        if offset != (0, 0):
            actions.append(action)
            directions.append(direction_offsets.index(offset))
        return action

    rules = Rules(ghosts=0, last_board=1, stall_moves=40)
    trajectories = pacnet.record(press_random_key, 1, level=yard, rules=rules).unpack_block(0)
    assert actions != directions
    games = trajectories.reconstruct_games(np.flatnonzero(trajectories.directions() >= 0))
    _, row_directions = np.nonzero(games.get_legal_mask())
    is_target = build_examples(trajectories, pacnet.Agent.new()).targets[:, 0] == 1
    assert row_directions[is_target].tolist() == directions


def test_interrupt_saves_imitation_without_overwriting_output(filtered, tmp_path):
    def interrupt(stage, fraction, message):
        if stage == "finetune":
            raise KeyboardInterrupt

    path = tmp_path / "a.npz"
    path.write_bytes(b"existing")
    for imitate, expected_names in ((False, ["a.npz"]), (True, ["a-2.npz", "a.npz"])):
        output = pacnet.Output(path, force=True)
        with pytest.raises(KeyboardInterrupt):
            pacnet.finetune(filtered, imitate=imitate, output=output, progress=interrupt)
        assert sorted(file.name for file in tmp_path.iterdir()) == expected_names
    assert path.read_bytes() == b"existing"
    assert pacnet.load_agent(tmp_path / "a-2.npz").origin["imitate"]
