"""Sensors: named features of each direction that Pac-Man can take, and the network's inputs.

`registry` lists the built-in sensors, and `reader` calls the modules that compute them.
"""
