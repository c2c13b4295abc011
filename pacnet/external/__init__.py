"""Playing and recording external games, which another program runs.

`Pilot` and `Recorder` are the entry points. Both pass each observation to a `GameTracker`, which
estimates the game's state (`state_estimator`) and its rules (`rule_inference`).
"""
