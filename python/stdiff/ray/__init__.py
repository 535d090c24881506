"""Comparisons on a Ray cluster. It needs the `stdiff[ray]` extra.

    stdiff.compare("/shared/base", "/shared/tuned", executor=stdiff.ray.Executor())

`python -m stdiff.ray BEFORE AFTER [flags]` is the command on a cluster.
"""

from ._executor import Executor

__all__ = ["Executor"]
