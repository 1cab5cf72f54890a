"""The array types that pass between rooms."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float32]
type Doubles = NDArray[np.float64]
type Ids = NDArray[np.int64]
type Addresses = NDArray[np.int64]
