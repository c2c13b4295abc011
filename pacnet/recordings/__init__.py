"""Recording, storing and filtering games.

`collect` plays games into `Trajectories`. These are encoded by `columns`, grouped by `block` and
stored by `recording`. `filter` labels the moves of a recording, and `merge` joins several.
"""
