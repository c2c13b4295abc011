"""`compare`, from the command line and from Python."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pacnet
from pacnet import PacnetError, Rules, compare
from pacnet.rendering.figure_text import escape_text
from tests.helpers.experiments import (
    ONE_LIFE_RULES,
    TINY_OPTIONS,
    evolve_tiny,
    interrupt_at_generation,
    list_labels_and_seed_counts,
)
from tests.helpers.fixtures import BASIC_AGENT, STORED_DIRECTORY, skip_curves

#: The 97.5% quantiles of Student's t, by degrees of freedom.
T_QUANTILES = {1: 12.706, 2: 4.303, 3: 3.182, 8: 2.306}


@pytest.fixture(scope="module")
def runs_directory(tmp_path_factory):
    """Runs named `p{population}s{seed}.npz`: 3 seeds of population 4, 1 of 8, and 2 of 12."""
    directory = tmp_path_factory.mktemp("runs")
    with pytest.MonkeyPatch.context() as patch:
        skip_curves(patch)
        for population, seed_count in ((12, 2), (4, 3), (8, 1)):
            for seed in range(seed_count):
                evolve_tiny(seed, population, output=directory / f"p{population}s{seed}.npz")
    return directory


def get_game_scores(summary):
    return np.array([run["scores"] for run in summary["runs"]])


def compute_seed_covariance(scores):
    """Return the mean covariance between the game scores of two different seeds."""
    return np.cov(scores)[~np.eye(len(scores), dtype=bool)].mean()


def approximate_interval(center, margin):
    return pytest.approx([center - margin, center + margin], abs=1e-3 * margin)


def test_compare_means_match_evaluate(runs_directory, cli):
    summaries = json.loads(cli("compare", runs_directory, "--games", 9, "--seed", 2, "--json").out)
    labels = [summary["label"] for summary in summaries]
    assert labels == ["population=4", "population=8", "population=12"]
    for summary, seed_count in zip(summaries, (3, 1, 2), strict=True):
        population = summary["settings"]["population"]
        paths = [runs_directory / f"p{population}s{seed}.npz" for seed in range(seed_count)]
        expected = [pacnet.evaluate(path, 9, seed=2).mean_score for path in paths]
        assert [run["mean_score"] for run in summary["runs"]] == expected
        assert summary["mean_score"] == pytest.approx(np.mean(expected))


def test_compare_intervals_cover_seeds_and_games(runs_directory, cli):
    output = cli("compare", runs_directory, "--games", 9, "--seed", 2, "--json").out
    three_seeds, one_seed, two_seeds = json.loads(output)
    assert one_seed["ci95"] == one_seed["difference_ci95"] == [None, None]
    for summary in (three_seeds, two_seeds):
        scores = get_game_scores(summary)
        seed_count = len(scores)
        standard_error = scores.mean(axis=1).std(ddof=1) / seed_count**0.5
        seed_margin = T_QUANTILES[seed_count - 1] * standard_error
        game_margin = T_QUANTILES[8] * (max(compute_seed_covariance(scores), 0) / 9) ** 0.5
        margin = np.hypot(seed_margin, game_margin)
        assert summary["ci95"] == approximate_interval(scores.mean(), margin)

    baseline = get_game_scores(three_seeds)
    other = get_game_scores(two_seeds)
    baseline_variance = baseline.mean(axis=1).var(ddof=1) / 3
    other_variance = other.mean(axis=1).var(ddof=1) / 2
    variance = baseline_variance + other_variance
    degrees_of_freedom = int(variance**2 / (baseline_variance**2 / 2 + other_variance**2))
    seed_margin = T_QUANTILES[degrees_of_freedom] * variance**0.5
    cross_covariance = np.cov(baseline, other)[:3, 3:].mean()
    game_variance = (
        compute_seed_covariance(baseline) + compute_seed_covariance(other) - 2 * cross_covariance
    )
    margin = np.hypot(seed_margin, T_QUANTILES[8] * (max(game_variance, 0) / 9) ** 0.5)
    difference = other.mean() - baseline.mean()
    assert two_seeds["difference_ci95"] == approximate_interval(difference, margin)


def test_group_of_identical_agents_has_game_interval(runs_directory):
    (group,) = compare(*runs_directory.glob("p4s?.npz"), games=2).groups
    evaluation = pacnet.evaluate("greedy", 20, level="small")
    identical = replace(group, evaluations=[evaluation] * 3)
    assert identical.summarize(identical)["ci95"] == pytest.approx(evaluation.summary()["ci95"])


def test_compare_keeps_longest_run_of_time_budget():
    short = evolve_tiny(generations=1)
    long = evolve_tiny(generations=3)
    budget = replace(short.state.budget, generations=None, seconds=0.2)
    greedy = pacnet.load_agent("greedy")
    short = replace(short, state=replace(short.state, budget=budget, best_agent=greedy))
    long = replace(long, state=replace(long.state, budget=budget))
    comparison = compare([short, long], games=2)
    (run,) = comparison.groups[0].runs
    assert run.state is long.state
    assert "same settings and seed: 1." in repr(comparison)


def test_compare_rejects_finished_run_without_agent_file(runs_directory, tmp_path):
    shutil.copy(runs_directory / "p4s0.checkpoint.npz", tmp_path)
    for source in (tmp_path, tmp_path / "p4s0.checkpoint.npz"):
        with pytest.raises(PacnetError, match=r"agent file.*is missing"):
            compare(source, games=2)


def test_compare_uses_latest_agent_of_interrupted_run(tmp_path):
    agents = []

    def interrupt_third_step(progress):
        agents.append(progress.agent)
        if len(agents) == 3:
            raise KeyboardInterrupt

    checkpoint = tmp_path / "checkpoint.npz"
    with pytest.raises(KeyboardInterrupt):
        evolve_tiny(generations=9, checkpoint=checkpoint, progress=interrupt_third_step)
    (run,) = compare(tmp_path, games=2).groups[0].runs
    assert np.array_equal(run.state.best_agent.network.weights, agents[-1].network.weights)


def test_compare_command_writes_table_and_plot(runs_directory, cli):
    output = cli("compare", *sorted(runs_directory.iterdir()), "-o", "plot.png").out
    assert "100 unseen games of tiny, arcade rules with" in output
    rows = [line.split() for line in output.splitlines() if line.endswith("M")]
    assert [(row[1], "*" in row[3]) for row in rows] == [("3", False), ("1", True), ("2", False)]
    with Image.open("plot.png") as image:
        assert image.format == "PNG"
    assert "exists" in cli("compare", runs_directory, "-o", "plot.png", status=1).err
    assert ".png" in cli("compare", runs_directory, "-o", "plot.jpg", status=1).err


def test_compare_counts_duplicate_runs_once(runs_directory, tmp_path):
    shutil.copytree(runs_directory, tmp_path / "nested" / "copy")
    duplicates = [
        runs_directory / "p4s0.npz",
        runs_directory / "p4s1.checkpoint.npz",
        tmp_path,
        [evolve_tiny(seed=2)],
    ]
    expected = list_labels_and_seed_counts(compare(runs_directory, games=2))
    assert list_labels_and_seed_counts(compare(runs_directory, *duplicates, games=2)) == expected
    with_new_seed = compare(runs_directory, evolve_tiny(seed=3), games=2)
    assert list_labels_and_seed_counts(with_new_seed)[0] == ("population=4", 4)


def test_comparison_figure_plots_validations_of_each_seed(runs_directory):
    axes = compare(*runs_directory.glob("p4s?.npz"), games=2).figure().axes[0]
    assert len(axes.lines) == 3
    for seed, (line, band) in enumerate(zip(axes.lines, axes.collections, strict=True)):
        rows = np.genfromtxt(runs_directory / f"p4s{seed}.metrics.csv", delimiter=",", names=True)
        assert line.get_xdata() == pytest.approx(rows["simulated_moves"])
        assert line.get_ydata() == pytest.approx(rows["score"])
        band_top = max(path.vertices[:, 1].max() for path in band.get_paths())
        band_bottom = min(path.vertices[:, 1].min() for path in band.get_paths())
        assert band_top == pytest.approx(rows["score_high"].max())
        assert band_bottom == pytest.approx(rows["score_low"].min())


def test_escape_text_replaces_only_unsupported_characters():
    assert escape_text("é 迷\n\udcff $x$") == "é \\u8ff7\n\\udcff \\$x\\$"


def test_compare_separates_different_test_games(runs_directory):
    runs = [runs_directory / "p4s0.npz", evolve_tiny(rules=Rules(last_board=1, lives=2))]
    separate = compare(runs, games=2)
    labels = [[group.label for group in section] for section in separate.sections]
    assert labels == [["lives=1"], ["lives=2"]]
    assert "cannot be compared" in repr(separate)
    assert "cannot be compared" in separate._repr_html_()

    combined = compare(runs, games=2, rules=ONE_LIFE_RULES, level="small")
    assert "cannot be compared" not in repr(combined)
    arenas = {(entry["level"], entry["changed_rules"]["lives"]) for entry in combined.summary()}
    assert arenas == {("small", 1)}
    assert len(combined.figure().subfigs) == 2  # Their validation scores have different scales.


def test_compare_puts_different_rewards_in_one_section():
    custom_prices = evolve_tiny(rules=Rules(last_board=1, lives=1, prices=pacnet.Prices(death=9)))
    custom_fitness = evolve_tiny(fitness=lambda start, end: end.states["moves"])
    (section,) = compare(evolve_tiny(), custom_prices, custom_fitness, games=2).sections
    assert sorted(group.label[:8] for group in section) == ["defaults", "fitness=", "prices.d"]


def test_compare_groups_random_initial_agents_by_scale():
    agents = [
        pacnet.Agent.new(sensors="basic", seed=0, scale=1),
        pacnet.Agent.new(sensors="basic", seed=1, scale=1),
        pacnet.Agent.new(sensors="basic", seed=2, scale=2),
        BASIC_AGENT.with_weights(np.ones(len(BASIC_AGENT.network.weights))),
    ]
    runs = [evolve_tiny(seed, agent=agent, generations=1) for seed, agent in enumerate(agents)]
    groups = list_labels_and_seed_counts(compare(runs, games=1))
    names = [(label.partition("=")[0], seed_count) for label, seed_count in groups]
    assert sorted(names) == [("agent", 1), ("scale", 1), ("scale", 2)]


def test_compare_distinguishes_levels_of_one_name_and_escapes_it(yard):
    texts = [yard.read_text(), pacnet.load_level("tiny").text]
    runs = [evolve_tiny(level=pacnet.parse_level(text, r"<b>$\x$迷")) for text in texts]
    comparison = compare(runs, games=2)
    assert len({group.label for group in comparison.groups}) == len(comparison.sections) == 2
    assert r"&lt;b&gt;$\x$" in comparison._repr_html_()  # This renders the figure too.


def test_compare_labels_unfinished_runs(tmp_path, no_curve):
    with pytest.raises(KeyboardInterrupt):
        evolve_tiny(seed=1, output=tmp_path / "a.npz", progress=interrupt_at_generation(2))
    finished, interrupted = compare(tmp_path, evolve_tiny(), games=2).groups
    assert "stopped" in interrupted.label
    assert "stopped" not in finished.label
    checkpoints = [STORED_DIRECTORY / f"checkpoint-{version}.npz" for version in (1, 2)]
    legacy = compare(checkpoints, games=1)
    assert ["stopped" in group.label for group in legacy.groups] == [True, True]
    assert "image/png" in legacy._repr_html_()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("pretrained", "pacnet eval"),
        (STORED_DIRECTORY / "agent-2.npz", "not the last agent"),
        (STORED_DIRECTORY / "recording-2.npz", "a recording"),
        (".", "no training"),
    ],
)
def test_compare_rejects_path_without_run(cli, source, message):
    assert message in cli("compare", source, status=1).err


def test_compare_ignores_edited_metrics_files(runs_directory, tmp_path):
    shutil.copytree(runs_directory, tmp_path, dirs_exist_ok=True)
    runs = sorted(tmp_path.glob("p4s?.npz"))
    metrics = sorted(tmp_path.glob("p4*metrics.csv"))
    expected = compare(runs, games=1).summary()
    last_rows = [np.genfromtxt(path, delimiter=",", names=True)[-1] for path in metrics]
    move_counts = [run["moves"] for run in expected[0]["runs"]]
    assert move_counts == [row["simulated_moves"] for row in last_rows]
    metrics[0].write_text(metrics[0].read_text().replace(",", ";").replace(".", ","))
    metrics[1].write_text("My run\n" + metrics[1].read_text())
    metrics[2].unlink()
    assert compare(runs, games=1).summary() == expected


def test_interrupted_resume_makes_run_unfinished(tmp_path, no_curve):
    evolve_tiny(output=tmp_path / "a.npz")
    with pytest.raises(KeyboardInterrupt):
        pacnet.evolve(resume=tmp_path / "a.npz", generations=9, progress=interrupt_at_generation(2))
    assert not compare(tmp_path, games=1).groups[0].runs[0].finished


def test_load_generations_accepts_later_output_of_run(cli, no_curve):
    cli("evolve", *TINY_OPTIONS, "--generations", 2, "--population", 4)
    (run_directory,) = Path("runs").iterdir()
    BASIC_AGENT.save(run_directory / "finetuned.npz")
    assert list(pacnet.load_generations(run_directory / "finetuned.npz")) == [0, 1, 2]
    cli("train", *TINY_OPTIONS, "--teacher", "greedy", "--moves", 1)
    assert "only 0" in cli("play", "--generation", 1, "--save", "a.png", status=1).err


def test_trained_has_short_repr_and_generations():
    trained = evolve_tiny()
    assert repr(trained) == f"<Trained to generation 3. {trained.caption}>"
    assert list(pacnet.load_generations(trained)) == [0, 1, 2, 3]


def test_comparison_plots_run_without_validations(tmp_path, no_curve):
    def interrupt_validation(stage, fraction, message):
        if stage == "validate":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pacnet.train(
            BASIC_AGENT,
            teacher="greedy",
            level="tiny",
            rules=ONE_LIFE_RULES,
            moves=1,
            output=tmp_path,
            progress=interrupt_validation,
        )
    assert "stopped_at_move=0" in compare(tmp_path, games=1)._repr_html_()
