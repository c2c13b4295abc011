"""However `train`, `evolve` and `finetune` end, no file is lost and the reports are accurate."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pacnet
from pacnet import PacnetError
from pacnet.training.checkpoint import read_checkpoint
from tests.helpers.fixtures import (
    BASIC_AGENT,
    STORED_DIRECTORY,
    TWO_BOARD_RULES,
    list_distinct_scores,
)
from tests.helpers.training import make_interrupting_callback

pytestmark = pytest.mark.usefixtures("no_curve")

PROJECT_ROOT = Path(pacnet.__file__).parent.parent
RUN_FILE_NAMES = {
    "evolved.npz",
    "finetuned.npz",
    "checkpoint.npz",
    "metrics.csv",
    "generations.csv",
    "curve.png",
}
TWO_ROUND_OPTIONS = ("--generations", 6, "--rounds", 2, "--round-moves", 1)
#: The real program, which saves after every step. It sleeps once it has saved the step counts that
#: its first argument gives as JSON.
PAUSING_PROGRAM = """
import json, sys, time
from pacnet.cli import main
from pacnet.training import checkpoint_writer
from pacnet.training.files import TrainingOutput

checkpoint_writer._CHECKPOINT_INTERVAL_SECONDS = 0
pause_step_counts = tuple(json.loads(sys.argv.pop(1)))
save_checkpoint = TrainingOutput.save_checkpoint

def save_and_pause(self, state):
    save_checkpoint(self, state)
    if state.step_counts == pause_step_counts:
        TrainingOutput.save_checkpoint = save_checkpoint
        print("saved", flush=True)
        time.sleep(60)

TrainingOutput.save_checkpoint = save_and_pause
main()
"""


@pytest.fixture(scope="module")
def small_options(yard):
    return "--level", yard, "--last-board", 2, "--population", 8, "--sensors", "basic"


@pytest.fixture(scope="module")
def small_arguments(yard):
    evolution = pacnet.EvolutionSettings(population=8)
    return {"agent": BASIC_AGENT, "level": yard, "rules": TWO_BOARD_RULES, "evolution": evolution}


@pytest.fixture(scope="module")
def uninterrupted_files(small_arguments, tmp_path_factory):
    directory = tmp_path_factory.mktemp("uninterrupted")
    pacnet.train(output=directory, generations=6, rounds=2, round_moves=1, **small_arguments)
    return read_files(directory)


def read_files(directory):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir() if path.is_file()}


def read_position(checkpoint):
    """Return whether the rounds have begun, and the number of the generation or round."""
    with np.load(checkpoint) as file:
        header = json.loads(file["header"].item())
    return bool(header["evolved"]), header["steps"]


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("step_counts", [(3,), (6, 1)], ids=["evolution", "rounds"])
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_signalled_training_resumes_to_same_agent(
    cli, small_options, uninterrupted_files, signal_name, step_counts
):
    options = ("-o", "run", *small_options, *TWO_ROUND_OPTIONS)
    program = [sys.executable, "-c", PAUSING_PROGRAM, json.dumps(step_counts)]
    signal_number = getattr(signal, signal_name)
    with subprocess.Popen(
        [*program, "train", *map(str, options)],
        env=os.environ | {"PYTHONPATH": str(PROJECT_ROOT)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            assert process.stdout.readline() == "saved\n", process.stderr.read()
            for concurrent_options in (("--resume", "run"), (*options, "--force")):
                error = cli("train", *concurrent_options, status=1).err
                assert "another training is using run" in error
            process.send_signal(signal_number)
            stdout, stderr = process.communicate(timeout=50)
        finally:
            process.kill()
    is_in_rounds = len(step_counts) == 2
    assert "Traceback" not in stderr
    assert read_position("run/checkpoint.npz") == (is_in_rounds, step_counts[-1])
    if is_in_rounds:
        assert read_files("run")["evolved.npz"] == uninterrupted_files["evolved.npz"]
    if signal_name != "SIGKILL":
        agent_path = Path("run", "finetuned.npz" if is_in_rounds else "evolved.npz")
        assert process.returncode == 128 + signal_number
        assert f"in {agent_path}\nNext: pacnet train --resume run" in stdout
        assert pacnet.load_agent(agent_path).origin["step"] > 0
    cli("train", "--resume", "run")
    resumed_files = read_files("run")
    assert set(resumed_files) == RUN_FILE_NAMES
    for name in ("evolved.npz", "finetuned.npz"):
        assert resumed_files[name] == uninterrupted_files[name]


def test_interrupt_saves_current_agent_not_last_validated(small_arguments, tmp_path, monkeypatch):
    monkeypatch.setattr("pacnet.training.model_selection._VALIDATION_INTERVAL_FACTOR", 10**6)
    interrupt = make_interrupting_callback("generation 15")
    with pytest.raises(KeyboardInterrupt):
        pacnet.evolve(output=tmp_path / "e.npz", progress=interrupt, **small_arguments)
    assert pacnet.load_agent(tmp_path / "e.npz").origin["step"] == 15


def test_interrupt_after_resume_replaces_agent_only_if_better(small_arguments, tmp_path):
    path = tmp_path / "e.npz"

    def resume_until(generation):
        interrupt = make_interrupting_callback(f"generation {generation}")
        with pytest.raises(KeyboardInterrupt):
            pacnet.evolve(resume=path, generations=500, progress=interrupt)

    pacnet.evolve(output=path, generations=1, **small_arguments)
    initial_score = pacnet.evaluate(path, 100).mean_score
    resume_until(40)
    assert pacnet.evaluate(path, 100).mean_score > 1.5 * initial_score
    content = path.read_bytes()
    resume_until(41)
    assert path.read_bytes() == content
    assert read_position(tmp_path / "e.checkpoint.npz") == (False, 41)


def test_second_interrupt_skips_validation_and_keeps_agent(small_arguments, tmp_path):
    def interrupt_twice(stage, fraction, message):
        if stage == "validate" or message.startswith("generation 4"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pacnet.evolve(output=tmp_path / "e.npz", progress=interrupt_twice, **small_arguments)
    assert pacnet.load_agent(tmp_path / "e.npz").origin["step"] == 4


def test_diverging_round_keeps_evolved_agent(cli, small_options):
    unstable_options = ("--loss", "squared", "--optimiser", "sgd", "--learning-rate", 10)
    options = (*small_options, *TWO_ROUND_OPTIONS, *unstable_options)
    printed = cli("train", "-o", "run", *options, status=1)
    assert "diverged" in printed.err
    assert str(Path("run/evolved.npz")) in printed.out
    assert pacnet.load_agent("run/evolved.npz").origin["step"] > 0
    assert read_position("run/checkpoint.npz") == (True, 0)


@pytest.mark.parametrize("source", ["greedy", "run/evolved.npz"])
def test_resume_never_replaces_users_agent(cli, small_arguments, source):
    with pytest.raises(KeyboardInterrupt):
        pacnet.train(
            output="run",
            progress=make_interrupting_callback("playing round 1"),
            generations=3,
            rounds=1,
            round_moves=1,
            **small_arguments,
        )
    pacnet.load_agent(source).save("run/finetuned.npz")
    content = read_files("run")["finetuned.npz"]
    for rounds in (1, 2):
        assert "finetuned-2.npz" in cli("train", "--resume", "run", "--rounds", rounds).out
    assert read_files("run")["finetuned.npz"] == content
    assert set(read_files("run")) == RUN_FILE_NAMES | {"finetuned-2.npz"}


def test_resume_leaves_renamed_agent_unchanged(cli, small_options):
    cli("evolve", "-o", "e.npz", *small_options, "--generations", 2)
    content = Path("e.npz").rename("e-2.npz").read_bytes()
    assert "Wrote e.npz" in cli("evolve", "--resume", "e.npz", "--generations", 9).out
    assert Path("e-2.npz").read_bytes() == content


def test_format_1_run_keeps_file_names(cli):
    Path("run").mkdir()
    checkpoint = shutil.copy(STORED_DIRECTORY / "checkpoint-1.npz", "run/checkpoint.npz")
    evolved = read_checkpoint(checkpoint).initial_agents[1]
    evolved.save("run/evolved.npz")
    evolved.save("run/finetuned.npz")  # `finetune` writes this if it finds no gain.
    cli("train", "--resume", "run")
    assert set(read_files("run")) == RUN_FILE_NAMES | {"finetuned-2.npz"}


def test_finetune_warns_of_ineffective_widen(cli, filtered, caplog):
    filtered.save("f.npz")
    cli("finetune", "f.npz", "--agent", "pretrained", "--imitate", "--epochs", 1, "--widen", 2)
    assert "--widen does nothing" in caplog.text


def test_interrupted_forced_training_preserves_replaced_files(
    cli, small_arguments, uninterrupted_files
):
    Path("old").mkdir()
    for name, content in uninterrupted_files.items():
        Path("old", name).write_bytes(content)
    assert "--force" in cli("train", "-o", "old", status=1).err
    output = pacnet.TrainingOutput("old", force=True)
    interrupt = make_interrupting_callback("generation 3")
    with pytest.raises(KeyboardInterrupt):
        pacnet.train(output=output, seed=1, progress=interrupt, **small_arguments)
    assert read_files(output.replaced) == uninterrupted_files
    assert set(read_files("old")) == RUN_FILE_NAMES - {"finetuned.npz", "curve.png"}
    assert not set(read_files("old").items()) & set(uninterrupted_files.items())
    shutil.rmtree(output.replaced)
    pacnet.train(output=pacnet.TrainingOutput("old", force=True), moves=1, **small_arguments)
    assert {path.name for path in Path("old").iterdir()} == RUN_FILE_NAMES


def test_unwritable_checkpoint_does_not_abort_training(cli, small_options, monkeypatch, caplog):
    def fail_to_save(path, *args):
        raise PacnetError(f"cannot write {path}: Permission denied")

    monkeypatch.setattr("pacnet.training.checkpoint.save_archive", fail_to_save)
    cli("evolve", "-o", "e.npz", *small_options, "--generations", 3)
    assert pacnet.load_agent("e.npz").origin["step"] > 0
    assert "cannot write e.checkpoint.npz" in caplog.text


def test_evolve_resumes_from_directory_agent_or_checkpoint(cli, small_options):
    cli("evolve", *small_options, "--generations", 1)
    (run,) = Path("runs").iterdir()
    for generation, name in enumerate(("", "evolved.npz", "evolved.checkpoint.npz"), start=2):
        stdout = cli("evolve", "--resume", run / name, "--generations", generation).out
        assert f"Wrote {run / 'evolved.npz'}" in stdout
        assert read_position(run / "evolved.checkpoint.npz") == (False, generation)
    assert "is for `evolve`" in cli("train", "--resume", run, status=1).err
    assert "already used 4" in cli("evolve", "--resume", run, "--generations", 2, status=1).err


def test_train_resumes_from_agent_or_checkpoint(cli, small_options):
    cli("train", "-o", "t", *small_options, "--generations", 1, "--rounds", 1, "--round-moves", 1)
    for name in ("evolved.npz", "finetuned.npz", "checkpoint.npz"):
        assert f"Wrote {Path('t/finetuned.npz')}" in cli("train", "--resume", f"t/{name}").out
    assert "already ended" in cli("train", "--resume", "t", "--generations", 5, status=1).err


def test_outputs_with_different_suffixes_have_separate_checkpoints(cli, small_options):
    for version in (1, 2):
        cli("evolve", "-o", f"x.v{version}", *small_options, "--generations", version)
    assert "Wrote x.v1\n" in cli("evolve", "--resume", "x.v1.checkpoint.npz").out
    assert read_position("x.v1.checkpoint.npz") == (False, 1)
    assert read_position("x.v2.checkpoint.npz") == (False, 2)


def test_reported_scores_include_game_count_and_rules(cli, small_options, filtered):
    stdout = cli("evolve", *small_options, "--generations", 1, "--lives", 99).out
    pattern = r"on \d+ validation games of .*yard.lay, arcade rules with lives=99"
    assert re.search(pattern, " ".join(stdout.split()))
    filtered.save("f.npz")
    stdout = cli("finetune", "f.npz", "--epochs", 1, "-o", "a.npz").out
    pattern = r"last_board=2.*on [\d,]+ validation games.*gain \(95%: [+-]"
    assert re.search(pattern, " ".join(stdout.split()))


def test_finetune_reads_directory(cli, evolved, recording, filtered):
    Path("games").mkdir()
    evolved.save("games/agent.npz")
    assert "no recording in" in cli("finetune", "games", status=1).err
    recording.save("games/raw.npz")
    error = cli("finetune", "games", "--anchor", 1, status=1).err
    assert "--anchor needs moves with regrets" in error
    filtered.save("games/filtered.npz")
    stdout = cli("finetune", "games", "--from-scratch", "--agent", "greedy", "-o", "a.npz").out
    game_count = len(list_distinct_scores(recording))
    expected = f"of {game_count} games, leaving out {60 - game_count} repeated"
    assert expected in " ".join(stdout.split())
    assert pacnet.load_agent("a.npz").sensors == pacnet.load_agent("greedy").sensors


def test_finetune_names_recording_with_truncated_array(cli, filtered):
    filtered.save("intact.npz")
    with np.load("intact.npz") as file:
        arrays = dict(file)
    names = [name for name in arrays if name.startswith("block1/") and arrays[name].size]
    assert len(names) > 5
    for name in names:
        np.savez("truncated.npz", **arrays | {name: arrays[name][:-1]})
        (line,) = cli("finetune", "truncated.npz", "-o", "a.npz", status=1).err.splitlines()
        assert line.startswith("Error: truncated.npz: ")
    assert not Path("a.npz").exists()


def test_next_command_repeats_plugins(cli, small_options):
    Path("my plugin.py").write_text("", encoding="utf-8")
    options = ("--generations", 1, "--plugin", "my plugin.py", "-o", "a.npz")
    stdout = cli("evolve", *small_options, *options).out
    assert stdout.endswith("Next: pacnet record a.npz --plugin 'my plugin.py'\n")
