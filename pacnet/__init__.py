"""Train Pac-Man agents by evolution and by backpropagation.

`train` runs the whole pipeline. Its steps are `evolve`, `record`, `filter_moves` and `finetune`.
`evaluate` scores a player, and `new_game` starts a game to step through.
"""

from typing import TYPE_CHECKING

# Type checkers and editors read these imports. At run time, `__getattr__` imports each name on
# first use instead, so that `pacnet --help` does not wait for NumPy. A new export needs a line here
# and an entry in `_MODULE_BY_NAME`.
if TYPE_CHECKING:
    from pacnet.agents.agent import Agent as Agent
    from pacnet.agents.agent import load_agent as load_agent
    from pacnet.agents.lookahead import Lookahead as Lookahead
    from pacnet.agents.policy import batched as batched
    from pacnet.analysis.comparison import Comparison as Comparison
    from pacnet.analysis.describe import describe as describe
    from pacnet.analysis.explanation import Explanation as Explanation
    from pacnet.api.compare import compare as compare
    from pacnet.api.evaluation import evaluate as evaluate
    from pacnet.api.evaluation import evaluate_briefly as evaluate_briefly
    from pacnet.api.evaluation import new_game as new_game
    from pacnet.api.explain import explain as explain
    from pacnet.api.finetuning import finetune as finetune
    from pacnet.api.fitness import score_weights as score_weights
    from pacnet.api.grid import grid as grid
    from pacnet.api.import_export import export as export
    from pacnet.api.import_export import record_from as record_from
    from pacnet.api.notebook import show as show
    from pacnet.api.recording import filter_moves as filter_moves
    from pacnet.api.recording import record as record
    from pacnet.api.training import evolve as evolve
    from pacnet.api.training import train as train
    from pacnet.api.viewing import load_generations as load_generations
    from pacnet.api.viewing import play as play
    from pacnet.api.viewing import record_human as record_human
    from pacnet.engine.level import Level as Level
    from pacnet.engine.level import load_level as load_level
    from pacnet.engine.level import parse_level as parse_level
    from pacnet.engine.level_conversion import convert_level as convert_level
    from pacnet.engine.level_generation import generate_level as generate_level
    from pacnet.engine.rule_files import load_rules as load_rules
    from pacnet.engine.rules import Prices as Prices
    from pacnet.engine.rules import Rules as Rules
    from pacnet.engine.state import Action as Action
    from pacnet.engine.state import Ending as Ending
    from pacnet.errors import PacnetError as PacnetError
    from pacnet.evaluation.evaluate import Evaluation as Evaluation
    from pacnet.external.pilot import Pilot as Pilot
    from pacnet.external.recorder import Recorder as Recorder
    from pacnet.game import Game as Game
    from pacnet.game_batch import Batch as Batch
    from pacnet.nn import Backprop as Backprop
    from pacnet.nn import Evolution as Evolution
    from pacnet.nn import Examples as Examples
    from pacnet.nn import Growth as Growth
    from pacnet.nn import Network as Network
    from pacnet.recordings.filter import FilterSettings as FilterSettings
    from pacnet.recordings.recording import Recording as Recording
    from pacnet.recordings.recording import load_recording as load_recording
    from pacnet.sensors.custom import View as View
    from pacnet.sensors.custom import sensor as sensor
    from pacnet.settings import BackpropSettings as BackpropSettings
    from pacnet.settings import EvolutionSettings as EvolutionSettings
    from pacnet.settings import TuningSettings as TuningSettings
    from pacnet.storage.output import Output as Output
    from pacnet.training.files import TrainingOutput as TrainingOutput
    from pacnet.training.finetune import Tuned as Tuned
    from pacnet.training.reporting import Progress as Progress
    from pacnet.training.result import Trained as Trained
    from pacnet.ui.export import save_picture as save_picture
    from pacnet.ui.playback import AgentFeed as AgentFeed
    from pacnet.version import __version__ as __version__
else:
    from importlib import import_module

    _MODULE_BY_NAME = {
        "Action": "pacnet.engine.state",
        "Agent": "pacnet.agents.agent",
        "AgentFeed": "pacnet.ui.playback",
        "Backprop": "pacnet.nn",
        "BackpropSettings": "pacnet.settings",
        "Batch": "pacnet.game_batch",
        "Comparison": "pacnet.analysis.comparison",
        "Ending": "pacnet.engine.state",
        "Evaluation": "pacnet.evaluation.evaluate",
        "Evolution": "pacnet.nn",
        "EvolutionSettings": "pacnet.settings",
        "Examples": "pacnet.nn",
        "Explanation": "pacnet.analysis.explanation",
        "FilterSettings": "pacnet.recordings.filter",
        "Game": "pacnet.game",
        "Growth": "pacnet.nn",
        "Level": "pacnet.engine.level",
        "Lookahead": "pacnet.agents.lookahead",
        "Network": "pacnet.nn",
        "Output": "pacnet.storage.output",
        "PacnetError": "pacnet.errors",
        "Pilot": "pacnet.external.pilot",
        "Prices": "pacnet.engine.rules",
        "Progress": "pacnet.training.reporting",
        "Recorder": "pacnet.external.recorder",
        "Recording": "pacnet.recordings.recording",
        "Rules": "pacnet.engine.rules",
        "Trained": "pacnet.training.result",
        "TrainingOutput": "pacnet.training.files",
        "Tuned": "pacnet.training.finetune",
        "TuningSettings": "pacnet.settings",
        "View": "pacnet.sensors.custom",
        "__version__": "pacnet.version",
        "batched": "pacnet.agents.policy",
        "compare": "pacnet.api.compare",
        "convert_level": "pacnet.engine.level_conversion",
        "describe": "pacnet.analysis.describe",
        "evaluate": "pacnet.api.evaluation",
        "evaluate_briefly": "pacnet.api.evaluation",
        "evolve": "pacnet.api.training",
        "explain": "pacnet.api.explain",
        "export": "pacnet.api.import_export",
        "filter_moves": "pacnet.api.recording",
        "finetune": "pacnet.api.finetuning",
        "generate_level": "pacnet.engine.level_generation",
        "grid": "pacnet.api.grid",
        "load_agent": "pacnet.agents.agent",
        "load_generations": "pacnet.api.viewing",
        "load_level": "pacnet.engine.level",
        "load_recording": "pacnet.recordings.recording",
        "load_rules": "pacnet.engine.rule_files",
        "new_game": "pacnet.api.evaluation",
        "parse_level": "pacnet.engine.level",
        "play": "pacnet.api.viewing",
        "record": "pacnet.api.recording",
        "record_from": "pacnet.api.import_export",
        "record_human": "pacnet.api.viewing",
        "save_picture": "pacnet.ui.export",
        "score_weights": "pacnet.api.fitness",
        "sensor": "pacnet.sensors.custom",
        "show": "pacnet.api.notebook",
        "train": "pacnet.api.training",
    }
    __all__ = sorted(_MODULE_BY_NAME)

    def __getattr__(name):
        if name == "atari":
            return import_module("pacnet.atari")
        if name not in _MODULE_BY_NAME:
            raise AttributeError(f"module 'pacnet' has no attribute {name!r}")
        value = getattr(import_module(_MODULE_BY_NAME[name]), name)
        globals()[name] = value
        return value

    def __dir__():
        return __all__
