"""The statistics of `nwst`, on Kymatio's own transform."""

from grainseek.methods.base import Method, Weights
from grainseek.methods.scattering import assemble, divisors
from grainseek.transforms.kymatio import FRAME, PATHS, scattering


def build(name: str, weights: Weights | None) -> Method:
    return assemble(name, FRAME * FRAME, scattering, divisors(PATHS))
