"""A callback for the transformers `Trainer`. Importing this imports transformers and torch."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import torch
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from . import _families, _keywords, _native
from ._compare import compare
from ._errors import GateFailed, error
from ._fingerprint import Fingerprint, fingerprint
from ._report import Report

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._keyword_types import CompareKeywords

__all__ = ["DriftCallback"]


class DriftCallback(TrainerCallback):
    """Fingerprints the model when training begins, and at each save logs its drift and applies a policy.

    A parameter without `requires_grad` must not have moved, one with it must have, and buffers may do either.
    Otherwise `trainer.train()` raises `stdiff.GateFailed`, once that checkpoint has been written. Steps that no
    save follows are judged when training ends.

    Args:
        **keywords: Those of `stdiff.compare`, such as `max_rel_l2`, `ignore` or `policy`. Where they say that a
            tensor is frozen or expected to change, its `requires_grad` is not asked.
    """

    report: Report | None
    """The last comparison."""

    def __init__(self, **keywords: Unpack[CompareKeywords]) -> None:
        # A quantized layer's state dict has its parts, and no config that says how to join them.
        self._keywords = _keywords.reusable("DriftCallback", {**keywords, "raw": True})
        self._start: Fingerprint | None = None
        self._policy: dict[str, Any] = {}
        self._judged_step = 0
        self.report = None

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        model = kwargs["model"]
        self._start = fingerprint(model, raw=True, threads=self._keywords.get("threads"))
        self._judged_step = state.global_step
        self._policy = self._with_expectations(self._selected(_tensors_of(model)))
        # A policy that cannot work fails here, and not hours later.
        compare(self._start, self._start, **self._policy)

    def on_save(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        self._judge(kwargs["model"], state)

    def on_train_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        # Otherwise a run with `save_strategy="no"` would never be judged.
        if state.global_step > self._judged_step:
            self._judge(kwargs["model"], state)

    def _judge(self, model: torch.nn.Module, state: TrainerState) -> None:
        if self._start is None:
            return
        # Every rank judges its own copy, so that all of them stop together.
        self.report = compare(self._start, model, **self._policy)
        self._judged_step = state.global_step
        state.log_history.append({**_drift_by_family(self.report), "step": state.global_step})
        if not self.report.passed:
            raise GateFailed(self.report)
        if state.is_world_process_zero:
            print(f"\nstdiff, at step {state.global_step}:\n{self.report}", flush=True)

    def _selected(self, tensors: Mapping[str, object]) -> dict[str, object]:
        """Those that the keywords leave in the comparison."""
        for keyword in ("before_prefix", "after_prefix"):
            if self._keywords.get(keyword):
                cause = f"DriftCallback finds each parameter by its name, which {keyword} would change"
                raise error(cause, "select the tensors with `only`")
        # `min_rel_l2` is refused unless some tensors are to change.
        keywords: dict[str, Any] = {**self._keywords, "expect_changed": "*"}
        listing = compare(self._start, self._start, **keywords)
        # A tensor within a module's extra state has no entry of its own.
        return {name: tensors.get(name) for name in listing}

    def _with_expectations(self, tensors: Mapping[str, object]) -> dict[str, Any]:
        given = _keywords.parse("DriftCallback", self._keywords)
        stated = set(_native.with_stated_movement(given, list(tensors)))
        buffers = []
        trainable = []
        frozen = []
        for name, tensor in tensors.items():
            if name in stated:
                continue
            if not isinstance(tensor, torch.nn.Parameter):
                buffers.append(name)
            elif tensor.requires_grad and tensor.numel() > 0:
                trainable.append(name)
            else:
                frozen.append(name)

        expectations = {
            "frozen": _families.patterns(frozen),
            "expect_changed": _families.patterns(trainable),
            "allow": [f"changed:{pattern}" for pattern in _families.patterns(buffers)],
        }
        policy = dict(self._keywords)
        for keyword, values in expectations.items():
            policy[keyword] = policy.get(keyword, []) + values
        return policy


def _tensors_of(model: torch.nn.Module) -> dict[str, object]:
    """Its state dict, with each parameter as itself: a hook may have put a copy there, which would pass for a buffer."""
    tensors: dict[str, object] = dict(model.state_dict(keep_vars=True))
    parameters = dict(model.named_parameters(remove_duplicate=False))
    for name, parameter in parameters.items():
        if name in tensors:
            tensors[name] = parameter

    found = {id(tensor) for tensor in tensors.values()}
    missing = [name for name, parameter in parameters.items() if id(parameter) not in found]
    if missing:
        cause = (
            f"DriftCallback cannot find {len(missing)} of {len(parameters)} parameters in the model's state_dict(), "
            f"such as {missing[0]!r}, and so cannot hold them to their requires_grad"
        )
        if len(missing) == len(parameters):
            raise error(cause, "compare the saved checkpoints, with `frozen` and `expect_changed`")
        warnings.warn(cause, stacklevel=2)
    return tensors


def _drift_by_family(report: Report) -> dict[str, float]:
    """The estimated rel L2 of the whole model, and of the member of each family that moved most."""
    drift: dict[str, float] = {}
    overall = report.summary.estimate
    if overall is not None and overall.rel_l2 is not None:
        drift["stdiff/rel_l2"] = overall.rel_l2
    for tensor in report.tensors:
        if tensor.estimate is not None and tensor.estimate.rel_l2 is not None:
            key = f"stdiff/rel_l2/{_families.starred(tensor.name)}"
            drift[key] = max(drift.get(key, 0.0), tensor.estimate.rel_l2)
    return drift
