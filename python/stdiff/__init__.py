"""Compare model checkpoints: what was added, removed and reshaped, and how far the values moved.

    report = stdiff.compare("base/", model, max_rel_l2=0.05, frozen=["*embed*"])
    stdiff.check(reference, ported, close=True)
    start = stdiff.fingerprint(model)
    norm = stdiff.load("model.gguf")["model.norm.weight"]

`stdiff.results` has the types inside a report, `stdiff.integrations` a callback for the transformers Trainer, and
`stdiff.ray` an executor for a cluster.
"""

from . import _native, results
from ._compare import check, compare
from ._errors import Error, GateFailed
from ._fingerprint import Fingerprint, fingerprint
from ._load import Weights, load
from ._report import Report

__version__: str = _native.VERSION

__all__ = [
    "Error",
    "Fingerprint",
    "GateFailed",
    "Report",
    "Weights",
    "check",
    "compare",
    "fingerprint",
    "load",
    "results",
]
