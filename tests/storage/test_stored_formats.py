"""Files of every format version still load, with the results that they originally gave."""

import json
import shutil

import pytest

import pacnet
from pacnet.parallel.pool import WorkerPool
from pacnet.storage.archive import FORMAT_VERSION
from pacnet.training.budget import Budget
from pacnet.training.checkpoint import resume_from_checkpoint
from pacnet.training.trainer import Trainer
from tests.helpers.fixtures import STORED_DIRECTORY

VERSIONS = range(1, FORMAT_VERSION + 1)


def load_expected(version):
    return json.loads((STORED_DIRECTORY / f"expected-{version}.json").read_text(encoding="utf-8"))


def resume_copy(name, directory, rounds):
    path = shutil.copy(STORED_DIRECTORY / name, directory / "checkpoint.npz")
    return pacnet.train(resume=path, rounds=rounds)


@pytest.mark.parametrize("version", VERSIONS)
def test_stored_agent_reproduces_scores(version):
    evaluation = pacnet.evaluate(STORED_DIRECTORY / f"agent-{version}.npz", 4)
    assert evaluation.scores.tolist() == load_expected(version)["agent_scores"]


@pytest.mark.parametrize("version", VERSIONS)
def test_stored_recording_loads_and_trains(version):
    expected = load_expected(version)
    recording = pacnet.load_recording(STORED_DIRECTORY / f"recording-{version}.npz")
    assert [recording.moves, recording.kept] == expected["moves_and_kept"]
    scores = [int(score) for block in recording for score in block.final_states["score"]]
    assert scores == recording.scores
    assert sum((block.risks > 0).sum() for block in recording) == expected.get("risks", 0)
    assert pacnet.finetune(recording, from_scratch=True).moves > 0


def test_format_2_checkpoint_resumes():
    path = STORED_DIRECTORY / "checkpoint-2.npz"
    state = resume_from_checkpoint(path, Budget(rounds=2), finetunes=True)
    assert state.step_counts == (3, 1)
    assert state.settings.arena.rules.prices.death == 9000
    trained = Trainer(state, WorkerPool(1)).run()
    assert trained.rounds == 2
    assert trained.journal.entries[: len(state.log.entries)] == state.log.entries


def test_format_3_checkpoint_resumes_with_generations_and_snapshots(tmp_path):
    trained = resume_copy("checkpoint-3.npz", tmp_path, rounds=2)
    assert [row.mean for row in trained.journal.generations] == load_expected(3)["means"]
    assert list(trained.kept) == [0, 1, 2, 3]
    assert trained.rounds == 2
    assert trained.state.budget.target == 9000


def test_format_3_checkpoint_resumes_with_teacher(tmp_path):
    trained = resume_copy("checkpoint-3-pupil.npz", tmp_path, rounds=13)
    assert len(trained.journal.rounds) == 13
    assert trained.state.teacher.sensors == pacnet.load_agent("greedy").sensors


def test_format_4_checkpoint_resumes_with_intervals(tmp_path):
    trained = resume_copy("checkpoint-4.npz", tmp_path, rounds=2)
    expected = load_expected(4)["intervals"]
    intervals = [[entry.score_low, entry.score_high] for entry in trained.journal.entries]
    assert intervals[: len(expected)] == expected
    assert trained.rounds == 2
