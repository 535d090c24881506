"""What `compare`, `check`, `fingerprint` and `load` give back."""

import dataclasses
import html.parser
import json
import os
import pickle
import sys
import typing

import ml_dtypes
import numpy as np
import pytest
from support import COMMAND, FIXTURES, command_json, run

import stdiff
from stdiff import results

JSON_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool}


def annotation_of(schema):
    if schema is True:
        return typing.Any
    if "$ref" in schema:
        name = schema["$ref"].split("/")[-1]
        return str if name == "Dtype" else getattr(results, name)
    if "anyOf" in schema:
        return typing.Optional[annotation_of(schema["anyOf"][0])]
    if isinstance(schema["type"], list):
        return typing.Optional[annotation_of(schema | {"type": schema["type"][0]})]
    if schema["type"] == "array":
        return tuple[annotation_of(schema["items"]), ...]
    if schema["type"] == "object":
        return dict[str, annotation_of(schema["additionalProperties"])]
    return JSON_TYPES[schema["type"]]


def test_the_types_are_the_schemas(pair):
    schema = json.loads(run(COMMAND, "schema").stdout)
    assert set(results.__all__) == set(schema["$defs"]) - {"Schema", "Dtype"}
    for name in results.__all__:
        ours = getattr(results, name)
        theirs = schema["$defs"][name]
        if "oneOf" in theirs:
            assert list(typing.get_args(ours)) == [choice["const"] for choice in theirs["oneOf"]]
            continue
        fields = {field.name.removesuffix("_"): field for field in dataclasses.fields(ours)}
        expected = {key: annotation_of(value) for key, value in theirs["properties"].items()}
        assert {key: field.type for key, field in fields.items()} == expected
        required = {key for key, field in fields.items() if field.default is dataclasses.MISSING}
        assert required == set(theirs.get("required", []))

    report = stdiff.compare(*pair)
    assert [key for key in schema["properties"] if not hasattr(report, key)] == ["schema"]


def test_figures_and_names(pair):
    report = stdiff.compare(*pair)
    assert report["head.weight"].delta.rel_l2 == 0.25
    assert report["head.weight"].after.shape == (2, 4)
    assert report.before.dtypes["F32"].elements == 20
    assert report.gate.violations[0].tensor == "head.weight"
    assert list(report) == ["embed.weight", "head.weight"]
    assert repr(report) == "<stdiff.Report FAIL: 1 changed, 1 unchanged>"
    with pytest.raises(KeyError, match=r"head\.weight"):
        report["head.wieght"]


def test_a_renamed_tensor_has_both_names():
    report = stdiff.compare({"old": np.arange(3)}, {"new": np.arange(3)}, rename="old=new")
    assert report["old"] is report["new"]


def test_a_report_is_true_only_if_it_passed(pair):
    assert not stdiff.compare(*pair)
    assert stdiff.compare(*pair, atol=1)


@pytest.mark.parametrize("extension", ["json", "md", "xml", "html"])
def test_a_file_is_the_commands(pair, tmp_path, extension):
    ours = tmp_path / f"ours.{extension}"
    theirs = tmp_path / f"theirs.{extension}"
    stdiff.compare(*pair, pictures=True).write(ours)
    run(COMMAND, *pair, "-o", theirs)
    assert ours.read_bytes() == theirs.read_bytes()


def test_no_input_is_replaced(pair, tmp_path, monkeypatch):
    model = tmp_path / "model"
    model.mkdir()
    (model / "model.safetensors").write_bytes((FIXTURES / "formats/zip.safetensors").read_bytes())
    (model / "config.json").write_text("{}")
    monkeypatch.chdir(tmp_path)
    fingerprint = stdiff.fingerprint("model")
    fingerprint.write("start.json")
    report = stdiff.compare("start.json", "model")
    monkeypatch.chdir(model)

    for path in ["config.json", "../start.json"]:
        with pytest.raises(stdiff.Error, match="input"):
            report.write(path)
    for path in ["config.json", pair[0]]:
        with pytest.raises(stdiff.Error, match="checkpoint"):
            fingerprint.write(path)
    assert (model / "config.json").read_text() == "{}"


@pytest.mark.parametrize("name", ["config.json", "model.safetensors.index.json", "tokenizer.json"])
def test_a_side_in_memory_leaves_the_files_that_it_came_from(pair, tmp_path, name):
    weights = stdiff.load(pair[0])
    (tmp_path / name).write_text("{}")
    for result in [stdiff.compare(weights, weights), stdiff.fingerprint(weights)]:
        with pytest.raises(stdiff.Error, match="checkpoint"):
            result.write(tmp_path / name)
    assert (tmp_path / name).read_text() == "{}"


def test_a_pipe_is_not_replaced(pair, tmp_path):
    pipe = tmp_path / "pipe.json"
    os.mkfifo(pipe)
    for result in [stdiff.compare(*pair), stdiff.fingerprint(pair[0])]:
        with pytest.raises(stdiff.Error, match="regular file"):
            result.write(pipe)
    assert pipe.is_fifo()


def test_a_failed_write_leaves_nothing(pair, tmp_path):
    (tmp_path / "out/folder.json").mkdir(parents=True)
    report = stdiff.compare(*pair)
    for name in ["folder.json", "absent/report.json", "report.pdf"]:
        with pytest.raises(stdiff.Error, match=name):
            report.write(tmp_path / "out" / name)
    assert os.listdir(tmp_path / "out") == ["folder.json"]


def test_a_notebook_gets_one_sandboxed_frame():
    elements = []

    class Parser(html.parser.HTMLParser):
        def handle_starttag(self, tag, attributes):
            elements.append({"tag": tag, **dict(attributes)})

    name = "\"'></iframe><script>alert(1)</script>"
    report = stdiff.compare({name: np.ones(2)}, {name: np.zeros(2)})
    Parser().feed(report._repr_html_())
    (frame,) = elements
    assert (frame["tag"], frame["sandbox"]) == ("iframe", "allow-scripts")
    assert frame["srcdoc"] == report.render("html")


def test_results_and_exceptions_survive_pickling(pair):
    with pytest.raises(stdiff.GateFailed) as failed:
        stdiff.check(*pair)
    copy = pickle.loads(pickle.dumps(failed.value))
    assert str(copy) == str(failed.value)
    assert copy.report.to_dict() == failed.value.report.to_dict()

    with pytest.raises(stdiff.Error, match="absent") as refused:
        stdiff.check("absent", "absent")
    copy = pickle.loads(pickle.dumps(refused.value))
    assert (type(copy), str(copy)) == (stdiff.Error, str(refused.value))

    fingerprint = stdiff.fingerprint(pair[0])
    assert pickle.loads(pickle.dumps(fingerprint)) == fingerprint


def test_a_report_of_nonfinite_values_survives_pickling():
    report = stdiff.compare({"w": np.array([1, 1e308, 0])}, {"w": np.array([np.inf, -1e308, np.nan])}, atol=1)
    assert pickle.loads(pickle.dumps(report)).tensors == report.tensors


def test_pytest_shows_the_screen_and_the_tests_own_line(pair, tmp_path):
    test = tmp_path / "test_port.py"
    test.write_text(f"import stdiff\ndef test_port():\n    stdiff.check(*{list(map(str, pair))})\n")
    output = run(sys.executable, "-m", "pytest", test, cwd=tmp_path).stdout
    assert "stdiff.GateFailed: 'head.weight': changed" in output
    assert "test_port.py:3" in output
    assert "_compare.py" not in output


def test_a_fingerprint_is_the_commands(pair, tmp_path):
    fingerprint = stdiff.fingerprint(pair[0], prefix="head.")
    fingerprint.write(tmp_path / "start.json")
    assert (tmp_path / "start.json").read_text() == run(COMMAND, "fingerprint", pair[0], "--prefix=head.").stdout
    assert repr(fingerprint) == "<stdiff.Fingerprint: tensors=1>"

    estimate = stdiff.compare(fingerprint, pair[1], after_prefix="head.")["weight"].estimate
    assert estimate.low <= 0.25 <= estimate.high


def test_an_error_quotes_no_password_or_signature(pair):
    with pytest.raises(stdiff.Error, match="^htps://host/model: "):
        stdiff.compare("htps://user:password@host/model?signature=1", pair[0])


def test_nor_does_an_error_of_the_package_itself(pair):
    address = "htps://user:secret@host/model?signature=secret"

    class Broken:
        def submit(self, *_):
            raise OSError(f"cannot reach {address}")

    calls = [
        lambda: stdiff.compare(*pair, base=[address]),
        lambda: stdiff.compare(*pair, executor=Broken()),
        lambda: stdiff.compare(*pair).write(address),
        lambda: stdiff.fingerprint(pair[0]).write(address),
    ]
    for call in calls:
        with pytest.raises((stdiff.Error, TypeError), match="htps://host/model") as raised:
            call()
        assert "secret" not in str(raised.value)


def test_load_gives_a_gguf_files_weights_as_transformers_has_them():
    path = FIXTURES / "formats/llama.gguf"
    assert "model.norm.weight" in stdiff.load(path)
    assert "output_norm.weight" in stdiff.load(path, raw=True)


def test_load_gives_arrays_of_our_own(pair):
    weights = stdiff.load(pair[0])
    weights["head.weight"][:] = 7
    np.testing.assert_array_equal(weights["head.weight"], np.ones((2, 4), "f4"), strict=True)
    assert (len(weights), "absent" in weights, weights.get(3)) == (2, False, None)


def test_load_reads_only_what_is_looked_up(pair):
    weights = stdiff.load(pair[0])
    pair[0].write_bytes(b"")
    assert "head.weight" in weights
    with pytest.raises(stdiff.Error, match=r"before\.npz"):
        weights["head.weight"]


def test_load_keeps_bf16():
    path = FIXTURES / "lora/bf16/base"
    weights = stdiff.load(path)
    assert {array.dtype for array in weights.values()} == {np.dtype(ml_dtypes.bfloat16)}
    assert stdiff.check(path, weights).summary.unchanged == command_json(path, path)["summary"]["unchanged"]
