"""Small trainings and callbacks for the tests of `compare` and `grid`."""

import pacnet
from tests.helpers.fixtures import BASIC_AGENT

ONE_LIFE_RULES = pacnet.Rules(last_board=1, lives=1)
#: The command-line options for `ONE_LIFE_RULES`, with basic sensors and one thread.
ONE_LIFE_OPTIONS = ("--last-board", 1, "--lives", 1, "--sensors", "basic", "--workers", 1)
TINY_OPTIONS = ("--level", "tiny", *ONE_LIFE_OPTIONS)


def evolve_tiny(seed=0, population=4, agent=BASIC_AGENT, **overrides):
    """Evolve an agent for three generations on the level `tiny`."""
    arguments = {"level": "tiny", "rules": ONE_LIFE_RULES, "generations": 3, "workers": 1}
    evolution = pacnet.EvolutionSettings(population)
    return pacnet.evolve(agent, evolution=evolution, seed=seed, **arguments | overrides)


def list_labels_and_seed_counts(comparison):
    return [(group.label, len(group.runs)) for group in comparison.groups]


def interrupt_at_generation(count):
    """Return a progress callback that interrupts at report number `count` of evolution."""
    report_count = 0

    def report_progress(stage, fraction, message):
        nonlocal report_count
        if stage == "evolve":
            report_count += 1
            if report_count >= count:
                raise KeyboardInterrupt

    return report_progress
