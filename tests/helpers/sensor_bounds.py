"""The declared bounds of the built-in sensors, in the order of `SENSORS`."""

import numpy as np

from pacnet.sensors.registry import SENSORS

LOW = np.array([sensor.low for sensor in SENSORS.values()])
HIGH = np.array([sensor.high for sensor in SENSORS.values()])
