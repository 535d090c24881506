"""Keywords are the command's flags."""

import ast
import re
from pathlib import Path

import numpy as np
import pytest
from support import COMMAND, command_json, run

import stdiff
from stdiff import _fingerprint, _keywords, _load


def stubbed(name):
    """The type of each keyword of a class in the stub, with those that it inherits."""
    stub = ast.parse(Path(stdiff.__file__).with_name("_keyword_types.pyi").read_text())
    for node in stub.body:
        if isinstance(node, ast.ClassDef) and node.name == name:
            return stubbed(node.bases[0].id) | {field.target.id: field.annotation.id for field in node.body}
    return {}


@pytest.mark.parametrize(
    ("name", "offered"),
    [
        ("CompareKeywords", _keywords.SETTINGS),
        ("FingerprintKeywords", _fingerprint.OFFERED),
        ("LoadKeywords", _load.OFFERED),
    ],
)
def test_the_stub_has_the_tables_keywords(name, offered):
    assert stubbed(name) == {keyword: setting.kind.name.title() for keyword, setting in offered.items()}


def test_fingerprint_takes_the_commands_flags():
    flags = set(re.findall(r"^  (?:-\w,|   ) --([\w-]+)", run(COMMAND, "fingerprint", "--help").stdout, re.MULTILINE))
    assert flags - {"output", "quiet", "help"} == set(_fingerprint.OFFERED)


@pytest.mark.parametrize(
    ("keywords", "flags"),
    [
        ({"max_rel_l2": "30%"}, ["--max-rel-l2=30%"]),
        ({"atol": 0, "rtol": np.float32(0.5)}, ["--atol=0", "--rtol=0.5"]),
        ({"max_ulps": np.int64(3)}, ["--max-ulps=3"]),
        ({"frozen": "embed.*"}, ["--frozen=embed.*"]),
        ({"only": iter(["embed.*", "head.*"])}, ["--only=embed.*", "--only=head.*"]),
        ({"explain": True}, ["--explain"]),
        ({"atol": False, "close": None, "frozen": []}, []),
    ],
)
def test_a_keyword_means_what_its_flag_does(pair, keywords, flags):
    assert stdiff.compare(*pair, **keywords).to_dict() == command_json(*pair, *flags)


def test_a_policy_file(pair, tmp_path):
    (tmp_path / "stdiff.toml").write_text("max-rel-l2 = 0.3")
    assert stdiff.compare(*pair, policy=tmp_path / "stdiff.toml").passed


def test_an_unknown_keyword_names_the_nearest(pair):
    with pytest.raises(TypeError, match=r"check\(\).*'max_rel_12'.*'max_rel_l2'"):
        stdiff.check(*pair, max_rel_12=None)
    with pytest.raises(TypeError, match="atol"):
        stdiff.fingerprint(pair[0], atol=0.1)


@pytest.mark.parametrize(
    "keywords",
    [
        {"atol": True},
        {"atol": "0.1"},
        {"close": "no"},
        {"max_ulps": 1.5},
        {"frozen": [1]},
        {"rename": {"a": "b"}},
        {"policy": 3},
        {"pictures": "no"},
        {"executor": 4},
    ],
)
def test_a_wrong_type(pair, keywords):
    with pytest.raises(TypeError, match=next(iter(keywords))):
        stdiff.compare(*pair, **keywords)


@pytest.mark.parametrize("keywords", [{"atol": -1}, {"atol": float("nan")}, {"threads": 0}, {"frozen": "absent"}])
def test_a_wrong_value(pair, keywords):
    with pytest.raises(stdiff.Error, match=next(iter(keywords))):
        stdiff.compare(*pair, **keywords)


def test_help_lists_the_keywords():
    assert "max_rel_l2=X: Each tensor has" in stdiff.compare.__doc__
