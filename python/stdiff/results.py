"""The types inside a `stdiff.Report`. They are the objects of the JSON report, with tuples for its lists.

A figure that is undefined is None. Later releases may add fields.
"""

# A test holds this file to `stdiff schema`. Its annotations are read at run time, so they are as Python 3.9 has them.
# ruff: noqa: FA100

from dataclasses import dataclass
from typing import Any, Literal, Optional

__all__ = [
    "AppliedMap",
    "ComparedAs",
    "Delta",
    "Estimate",
    "Finding",
    "Input",
    "MeasuredAs",
    "MetadataChange",
    "ModelDrift",
    "Outlier",
    "PatternMatch",
    "RenameRule",
    "RenamedBy",
    "Side",
    "StatedLimit",
    "Stats",
    "Status",
    "Summary",
    "TensorDiff",
    "Totals",
    "Verdict",
    "Violation",
]

Status = Literal["unchanged", "changed", "added", "removed", "reshaped", "not_compared"]
"""What became of a tensor. Being retyped or renamed is apart from this."""

ComparedAs = Literal["overlap", "transposed", "flat", "permuted"]
"""How the values of a reshaped pair were lined up."""

RenamedBy = Literal["user", "format", "rule", "content"]
"""What paired two tensors that have different names."""

MeasuredAs = Literal["update", "weight"]
"""What a tensor's figures are of, in a comparison of updates."""


@dataclass(frozen=True)
class Totals:
    """How much some tensors hold."""

    tensors: int
    """How many tensors."""
    elements: int
    """How many elements: the parameter count."""
    bytes: int
    """How many bytes they take."""


@dataclass(frozen=True)
class Input:
    """One of the checkpoints in a report, whole, whatever was filtered out."""

    source: str
    """Its path or address."""
    tensors: int
    """How many tensors."""
    elements: int
    """How many elements: the parameter count."""
    bytes: int
    """How many bytes they take."""
    dtypes: dict[str, Totals]
    """The same for each dtype."""
    malformed: tuple[str, ...]
    """Why loaders would reject it, or disagree on it. BEFORE has those of an adapter or a base too."""
    revision: Optional[str] = None
    """The commit that a Hub repository was read at."""
    fingerprint: bool = False
    """Whether it is a fingerprint, and so has no values."""


@dataclass(frozen=True)
class Estimate:
    """How a pair differs where a side is a fingerprint."""

    differs: bool
    """Whether any value differs. This is exact."""
    nonfinite_differs: bool
    """Whether NaN or infinity is new, moved or gone. This is exact too."""
    rel_l2: Optional[float] = None
    """About ‖after − before‖ / ‖before‖; 0 if nothing differs."""
    low: Optional[float] = None
    """The true figure is between this and `high` for more than 99% of tensors."""
    high: Optional[float] = None
    """What `max_rel_l2` judges."""
    l2: Optional[float] = None
    """About ‖after − before‖."""


@dataclass(frozen=True)
class ModelDrift:
    """The overall figures without optimizer state and step counters, which are known by their names."""

    max_abs: Optional[float] = None
    """The largest distance."""
    rel_l2: Optional[float] = None
    """‖after − before‖ / ‖before‖."""
    estimate: Optional[Estimate] = None
    """What stands for `rel_l2` where a side is a fingerprint."""


@dataclass(frozen=True)
class Summary:
    """A comparison in numbers. The first six counts add up to the number of tensors listed."""

    unchanged: int
    """Pairs with equal values."""
    changed: int
    """Pairs of one shape whose values differ."""
    added: int
    """Tensors that only AFTER has."""
    removed: int
    """Tensors that only BEFORE has."""
    reshaped: int
    """Pairs whose shapes differ."""
    not_compared: int
    """Pairs of one shape whose values were not compared."""
    retyped: int
    """Pairs whose dtypes differ, whatever their status."""
    renamed: int
    """Pairs whose names differ, whatever their status."""
    ignored: int
    """Tensors that were filtered out."""
    nonfinite: int
    """Tensors with NaN or infinity in AFTER."""
    max_abs: Optional[float] = None
    """The largest distance in any same-shape float pair."""
    rel_l2: Optional[float] = None
    """‖after − before‖ / ‖before‖ over all those pairs together: the overall drift."""
    estimate: Optional[Estimate] = None
    """What stands for `rel_l2` where a side is a fingerprint."""
    worst_tensor: Optional[str] = None
    """The pair among them with the highest `rel_l2`, unless none moved."""
    model: Optional[ModelDrift] = None
    """Where those pairs include a trainer's state beside the model: the drift of the model alone."""


@dataclass(frozen=True)
class Stats:
    """One tensor's values. A complex tensor's are its magnitudes."""

    nan: int
    """How many elements are NaN."""
    inf: int
    """How many are infinite."""
    zeros: int
    """How many are zero."""
    mean: Optional[float] = None
    """The mean."""
    std: Optional[float] = None
    """The standard deviation, dividing by n."""
    min: Optional[float] = None
    """The least value."""
    max: Optional[float] = None
    """The greatest value."""
    l2: Optional[float] = None
    """The Euclidean norm."""


@dataclass(frozen=True)
class Side:
    """A tensor as one checkpoint has it."""

    name: str
    """Its name."""
    dtype: str
    """Its dtype."""
    shape: tuple[int, ...]
    """Its shape."""
    stats: Optional[Stats] = None
    """Its values, if they were read and could be decoded. A tensor that is stored as parts and not decoded has them
    only if a part holds NaN or infinity, and then only those counts."""


@dataclass(frozen=True)
class Outlier:
    """One element outside the tolerance."""

    index: tuple[int, ...]
    """Its position."""
    before: float
    """Its value before."""
    after: float
    """Its value after."""


@dataclass(frozen=True)
class Delta:
    """How a pair of tensors differs."""

    compared: int
    """How many positions were compared."""
    changed: int
    """How many of them differ. NaN equals NaN, and −0 equals 0."""
    nonfinite_changed: int
    """How many of those have NaN or infinity on either side."""
    nonfinite_added: int = 0
    """How many NaN or infinite values lie in the part that a resized tensor gained, or came with an adapter."""
    max_abs: Optional[float] = None
    """The largest distance."""
    max_abs_index: Optional[tuple[int, ...]] = None
    """The first position, in row-major order, with that distance, unless it is 0."""
    mean_abs: Optional[float] = None
    """The mean distance."""
    rmse: Optional[float] = None
    """The root of the mean squared distance."""
    rel_l2: Optional[float] = None
    """‖after − before‖ / ‖before‖; 0 if nothing differs."""
    cosine: Optional[float] = None
    """The cosine of the angle between the two."""
    mean: Optional[float] = None
    """After's mean minus before's."""
    std: Optional[float] = None
    """After's standard deviation minus before's."""
    min: Optional[float] = None
    """After's least value minus before's."""
    max: Optional[float] = None
    """After's greatest value minus before's."""
    outside: Optional[int] = None
    """With `atol`, `rtol` or `close`: how many positions break them."""
    first_outside: Optional[Outlier] = None
    """The first of those."""
    max_ulps: Optional[int] = None
    """With `max_ulps`: the largest distance, in steps of the coarser dtype."""
    applied: Optional[float] = None
    """With an adapter: how much of its update AFTER holds. 1 is merged, 0 skipped, 2 merged twice."""
    update_l2: Optional[float] = None
    """With an adapter: the Euclidean norm of its update."""
    max_residual: Optional[float] = None
    """With an adapter: how far the worst element is from the merge, beyond rounding, as a share of the update's largest
    element."""


@dataclass(frozen=True)
class TensorDiff:
    """One tensor across both checkpoints."""

    name: str
    """AFTER's name, if it has one."""
    status: Status
    """What became of it."""
    before: Optional[Side] = None
    """None if it was added."""
    after: Optional[Side] = None
    """None if it was removed."""
    delta: Optional[Delta] = None
    """None if the values were not compared, or only as bytes or with a fingerprint."""
    estimate: Optional[Estimate] = None
    """What stands for `delta` where a side is a fingerprint."""
    compared_as: Optional[ComparedAs] = None
    """For a reshaped pair: how its values were lined up."""
    axes: Optional[tuple[int, ...]] = None
    """For a permuted pair: the axis of BEFORE that each axis of AFTER is, as `numpy.transpose` takes them."""
    reason: Optional[str] = None
    """Why the values were not compared, or have no figures."""
    retyped_part: Optional[str] = None
    """For a quantized pair of one dtype that is retyped all the same: a stored part that differs."""
    renamed_by: Optional[RenamedBy] = None
    """For a pair with two names: what paired them."""
    mapped_from: tuple[str, ...] = ()
    """The tensors of BEFORE that a map made it from. Its side `before` is what the map gave."""
    tied_to: Optional[str] = None
    """For an added or removed tensor: one that stayed, and that it equals on its own side."""
    adapted: bool = False
    """Whether an adapter was merged into BEFORE's tensor."""
    resized_by_adapter: bool = False
    """Whether the adapter gave BEFORE's tensor another shape, as for a grown vocabulary."""
    measured_as: Optional[MeasuredAs] = None
    """With `updates` or `base`: what its statistics and its `delta` are of."""


@dataclass(frozen=True)
class RenameRule:
    """A rule that paired tensors with different names."""

    rule: str
    """`REGEX=TEXT`, as `--rename` takes it. The rules apply in the order listed."""
    tensors: int
    """How many names it rewrites."""
    by: RenamedBy
    """Whether the user gave it or stdiff found it."""


@dataclass(frozen=True)
class AppliedMap:
    """One of the policy's maps, and how many tensors it gave."""

    from_: tuple[str, ...]
    """Its names in BEFORE, as the policy has them."""
    to: tuple[str, ...]
    """Its names in AFTER. Empty if the name stays."""
    steps: tuple[str, ...]
    """Its steps in order, such as `concat 0`, for people to read."""
    tensors: int
    """How many tensors it gave."""


@dataclass(frozen=True)
class MetadataChange:
    """A header key, or a folder's config file, that differs."""

    key: str
    """The key, or the file's name."""
    before: Optional[str] = None
    """Its text before; None if it was added."""
    after: Optional[str] = None
    """Its text after; None if it was removed."""


@dataclass(frozen=True)
class Finding:
    """Something that happened to one or more tensors."""

    id: str
    """A stable name, such as `cast` or `low-rank`. They are listed in docs/findings.md."""
    tensors: tuple[str, ...]
    """The tensors that it covers."""
    message: str
    """The fact and its likely cause, in a sentence."""
    detail: dict[str, Any]
    """The fact as data; its fields depend on `id`."""


@dataclass(frozen=True)
class Violation:
    """One broken rule."""

    rule: str
    """The flag's name (`atol` for `atol`, `rtol` and `close`), a kind of difference, or `metadata`."""
    tensor: Optional[str] = None
    """The tensor; None if the violation is a file's."""
    limit: Optional[float] = None
    """The rule's limit, if it has one."""
    found: Optional[float] = None
    """What was measured against it; None if that is undefined."""
    rtol: Optional[float] = None
    """For the `atol` rule: the relative tolerance, if one was given."""
    detail: Optional[str] = None
    """What the rule and the figures do not say: a file's fault, a metadata key, a denied finding."""


@dataclass(frozen=True)
class StatedLimit:
    """One limit of the policy."""

    rule: str
    """The name of its flag."""
    limit: float
    """Its value; 1 for `close`, which has none."""
    patterns: tuple[str, ...]
    """The patterns of the policy rule that sets it; none for the top level."""


@dataclass(frozen=True)
class PatternMatch:
    """One pattern of the policy, and its reach."""

    option: str
    """Where it was given: `only`, `ignore`, `frozen`, `expect-changed`, `allow KIND` or `rule`."""
    pattern: str
    """The pattern."""
    tensors: int
    """How many tensors it matched."""


@dataclass(frozen=True)
class Verdict:
    """Whether the gate passed, and why not."""

    passed: bool
    """Whether there are no violations."""
    custom: bool
    """Whether the policy asked for anything but plain equality."""
    violations: tuple[Violation, ...]
    """Every violation: the files' first, then the tensors' in the diff's order."""
    patterns: tuple[PatternMatch, ...]
    """How many tensors each pattern matched."""
    warnings: tuple[str, ...]
    """Parts of the policy that had nothing to check."""
    limits: tuple[StatedLimit, ...] = ()
    """The limits that some pair had to meet: those of the top level, and then each rule's."""
