"""The training loop, and its stages: evolution, policy iteration and online learning.

Start with `trainer`. It alternates the steps of a `Stage` with validation and checkpoints:

- State and limits: `config`, `budget`, `state`, `metrics` and `snapshots`.
- Stages: `stage` is the protocol, and `stage_selection` chooses among `evolution`,
  `topology_evolution`, `policy_iteration` and `online`.
- Learning signals: `fitness` for evolution; `examples` and `online_examples` for backpropagation,
  which `learner` runs. `finetune` and `dataset` apply it to stored recordings.
- Choosing the result: `validation` measures agents, and `model_selection` decides among them.
- Files: `checkpoint_writer` decides when to write, `files` where, and `checkpoint` in what format.
  `migrations` reads older formats.
- Output: `reporting`, `result` and `curves`.
"""
