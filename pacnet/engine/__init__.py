"""The game engine: levels, rules, state and the step function. It knows nothing of learning.

`level` and `rules` hold the input, and `maze` compiles both into a record for kernels. `state`
defines a game, `step` advances it by one move, and `batch` drives many games from Python.
"""
