"""The named methods. Each one's module loads when the method is first asked for."""

from functools import cache
from importlib import import_module

from grainseek.errors import UsageError
lazy from grainseek.methods.base import Method, Weights

DEFAULT = "color"

# name: (the module whose `build(name, weights)` makes it, what it is)
METHODS = {
    "color": ("color", "scattering, local shape and color, with learned weights"),
    "gray": ("color", "the same without color: a pattern matches in any colorway"),
    "nwst": ("scattering", "normalized scattering to depth 2, Weibull fits"),
    "nwst3": ("scattering", "normalized scattering to depth 3, Weibull fits"),
    "wst": ("scattering", "plain scattering to depth 2, Weibull fits"),
    "wst3": ("scattering", "plain scattering to depth 3, Weibull fits"),
    "wavelet": ("wavelet", "4-tap Daubechies wavelets, GGD fits"),
    "dtcwt": ("wavelet", "dual-tree complex wavelets, GGD fits"),
    "curvelet": ("curvelet", "curvelets, GGD fits"),
    "curvelet-energy": ("curvelet", "curvelet energies, Euclidean distance"),
    "curvelet-moments": ("curvelet", "curvelet means and deviations, Euclidean distance"),
    "kymatio": ("kymatio", "nwst's fits on Kymatio's 8-orientation scattering, at 128x128"),
}


def build(name: str, weights: Weights | None = None) -> Method:
    """The method of that name, with the given weights in place of the package's."""
    if not isinstance(name, str) or name not in METHODS:
        raise UsageError(f"there is no method {name!r:.80}; choose from {', '.join(METHODS)}")
    built: Method = import_module(f"{__name__}.{METHODS[name][0]}").build(name, weights)
    return built


def method(name: str = DEFAULT) -> Method:
    """The method of that name: `method("nwst").signatures(images)`."""
    return _stock(name) if isinstance(name, str) else build(name)


_stock = cache(build)
