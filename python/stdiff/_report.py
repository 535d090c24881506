"""What `compare` returns."""

from __future__ import annotations

import difflib
import html
import json
import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Literal

from . import _files, _native, results
from ._decode import decoder
from ._errors import error

# Scripts may run in it, but with an origin of their own: they cannot reach the notebook or its kernel.
NOTEBOOK_FRAME = (
    '<iframe sandbox="allow-scripts" title="stdiff report" style="width: 100%; height: 640px; border: 0" '
    'srcdoc="{page}"></iframe>'
)


class Report:
    """A comparison and its verdict, from `stdiff.compare`. Its attributes are the fields of the JSON report.

    `str()` gives the screen, `report[name]` one tensor, and iterating their names. It is true if the gate passed.
    """

    __module__ = "stdiff"

    def __init__(self, native: _native.Report, inputs: Sequence[str]) -> None:
        self._native = native
        self._inputs = inputs

    @property
    def passed(self) -> bool:
        """Whether the gate passed."""
        return self._native.passed

    @cached_property
    def gate(self) -> results.Verdict:
        """The violations, and what was checked."""
        return self._field("gate", results.Verdict)

    @cached_property
    def before(self) -> results.Input:
        """The first checkpoint."""
        return self._field("before", results.Input)

    @cached_property
    def after(self) -> results.Input:
        """The second checkpoint."""
        return self._field("after", results.Input)

    @cached_property
    def structure_only(self) -> bool:
        """Whether only headers were read."""
        return self._field("structure_only", bool)

    @cached_property
    def summary(self) -> results.Summary:
        """The counts and the overall figures."""
        return self._field("summary", results.Summary)

    @cached_property
    def tensors(self) -> tuple[results.TensorDiff, ...]:
        """Every tensor that was selected, in natural name order."""
        return self._field("tensors", tuple[results.TensorDiff, ...])

    @cached_property
    def renames(self) -> tuple[results.RenameRule, ...]:
        """The rules that paired different names."""
        return self._field("renames", tuple[results.RenameRule, ...])

    @cached_property
    def maps(self) -> tuple[results.AppliedMap, ...]:
        """The policy's maps, through which BEFORE was viewed."""
        return self._field("maps", tuple[results.AppliedMap, ...]) if "maps" in self._json else ()

    @cached_property
    def metadata(self) -> tuple[results.MetadataChange, ...]:
        """The header keys, plain values and config files that differ."""
        return self._field("metadata", tuple[results.MetadataChange, ...])

    @cached_property
    def other_files(self) -> int | None:
        """With `whole`: how many files were compared besides the weights."""
        return self._json.get("other_files")

    @cached_property
    def differing_files(self) -> dict[str, str]:
        """How each of those differs, if it does, by its path in the folder."""
        return self._json.get("differing_files", {})

    @cached_property
    def findings(self) -> tuple[results.Finding, ...]:
        """What happened, as far as it can be told."""
        return self._field("findings", tuple[results.Finding, ...])

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What a reader should know besides: files passed over, checks skipped."""
        return self._field("notes", tuple[str, ...])

    def to_dict(self) -> dict[str, Any]:
        """The command's JSON report, as a new dict."""
        return json.loads(self.render("json"))

    def render(
        self,
        format: Literal["text", "json", "markdown", "junit", "html"] = "text",
        *,
        all: bool = False,
        top: int | None = None,
        sort: Literal["drift", "max-abs", "size", "name"] = "drift",
        color: bool = False,
    ) -> str:
        """The report in one of the command's formats. The keywords are its flags for text and Markdown."""
        return self._native.render(format, all=all, top=top, sort=sort, color=color)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Saves it atomically, in the format of the extension: .txt, .json, .md, .xml or .html.

        Raises `stdiff.Error` rather than replace an input, a file that belongs to one, or any model's config.
        """
        path = os.fsdecode(path)
        format = checked_format(path, self._inputs)
        _files.refuse_model_file(path)
        _files.write_atomically(path, self._native.render(format))

    def __getitem__(self, name: str) -> results.TensorDiff:
        """The tensor that has this name in AFTER, or else in BEFORE."""
        if name in self._by_name:
            return self._by_name[name]
        nearest = difflib.get_close_matches(str(name), self._by_name, n=1)
        raise KeyError(f"{name!r}; the nearest is {nearest[0]!r}" if nearest else name)

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    def __iter__(self) -> Iterator[str]:
        return (tensor.name for tensor in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors)

    def __bool__(self) -> bool:
        # Otherwise `assert stdiff.compare(a, b)` would pass for any pair.
        return self.passed

    def __str__(self) -> str:
        return self.render().rstrip("\n")

    def __repr__(self) -> str:
        counts = []
        for status in ("changed", "added", "removed", "reshaped", "not_compared", "unchanged"):
            count = getattr(self.summary, status)
            if count:
                counts.append(f"{count} {status.replace('_', ' ')}")
        if self.metadata:
            counts.append(f"metadata differs in {len(self.metadata)}")
        return f"<stdiff.Report {'PASS' if self.passed else 'FAIL'}: {', '.join(counts)}>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        return NOTEBOOK_FRAME.format(page=html.escape(self.render("html")))

    def __reduce__(self) -> tuple[object, ...]:
        return _from_json, (self.render("json"), self._inputs)

    @cached_property
    def _json(self) -> dict[str, Any]:
        return self.to_dict()

    @cached_property
    def _by_name(self) -> dict[str, results.TensorDiff]:
        by_former_name = {tensor.before.name: tensor for tensor in self.tensors if tensor.before}
        removed = {tensor.name: tensor for tensor in self.tensors if not tensor.after}
        present = {tensor.name: tensor for tensor in self.tensors if tensor.after}
        # Where one name is in several, the last wins.
        return by_former_name | removed | present

    def _field(self, key: str, annotation: Any) -> Any:
        return decoder(annotation)(self._json[key])


def checked_format(path: str, inputs: Sequence[str]) -> str:
    """The format of a report at `path`, if one may be written there."""
    if _native.is_input(path, inputs):
        raise error(f"{path!r}: this is an input, or lies in one, and a report would replace it", "give another path")
    format = _native.format_of(path)
    if format is None:
        raise error(f"{path!r}: no report format has this extension", "use .txt, .json, .md, .xml or .html")
    return format


def _from_json(text: str, inputs: Sequence[str]) -> Report:
    return Report(_native.Report(text), inputs)
