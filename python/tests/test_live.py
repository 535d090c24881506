"""Sides in memory."""

import argparse
import collections
import copy
import gc
import pathlib
import types
import warnings
import weakref

import ml_dtypes
import numpy as np
import pytest
import torch
from support import python, save

import stdiff

GRID = np.arange(60, dtype="f4").reshape(3, 4, 5)
RECORDS = np.array([(1, 2.5), (3, 4.5)], dtype=[("tag", "u1"), ("value", "f4")])
LAYOUTS = {
    "turned": GRID.transpose(2, 0, 1),
    "reversed": GRID[::-1, 1:, ::-2],
    "broadcast": np.broadcast_to(GRID[0, 0], (6, 5)),
    "big-endian": GRID.astype(">f8").T,
    "big-endian complex": (GRID + 1j).astype(">c8"),
    "unaligned": np.frombuffer(b"\0" + GRID.tobytes(), "f4", offset=1),
    "packed field": RECORDS["value"],
    "scalar": np.float64(2.5),
    "empty": GRID[:, :0],
    "bool": GRID > 7,
}
TORCH_DTYPES = [torch.bfloat16, torch.float16, torch.float8_e4m3fn, torch.float8_e5m2, torch.int8, torch.complex64]


class Foreign:
    """A tensor of a library that stdiff knows only through DLPack."""

    def __init__(self, tensor):
        self.tensor = tensor

    def __dlpack__(self, **keywords):
        return self.tensor.__dlpack__(**keywords)

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_numpy_layout_equals_its_file(name, tmp_path):
    array = LAYOUTS[name]
    path = save(tmp_path / "w.npz", {"w": np.array(array, array.dtype.newbyteorder("="), order="C")})
    assert stdiff.check(path, {"w": array}).summary.unchanged == 1


@pytest.mark.parametrize("wrap", [lambda tensor: tensor, Foreign])
@pytest.mark.parametrize("dtype", TORCH_DTYPES)
def test_a_change_is_found_where_it_is(dtype, wrap):
    before = torch.from_numpy(GRID % 8).to(dtype).permute(2, 0, 1)[1:]
    after = before.contiguous()
    after[3, 1, 2] = 16
    delta = stdiff.compare({"w": wrap(before)}, {"w": after})["w"].delta
    assert (delta.changed, delta.max_abs_index) == (1, (3, 1, 2))


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2fnuz"])
def test_ml_dtypes_equal_torchs(name):
    array = (GRID / 4).astype(getattr(ml_dtypes, name))
    tensor = torch.from_numpy(GRID / 4).to(getattr(torch, name))
    assert stdiff.check({"w": array}, {"w": tensor}).summary.unchanged == 1


def test_dlpack_of_read_only_arrays_and_old_producers():
    class Old(Foreign):
        def __dlpack__(self):
            return self.tensor.__dlpack__()

    read_only = GRID[::-1]
    read_only.flags.writeable = False
    assert stdiff.check(Foreign(read_only), Old(read_only.copy())).summary.unchanged == 1


def test_an_array_interface_is_enough():
    lender = types.SimpleNamespace(__array_interface__=GRID.T.__array_interface__)
    assert stdiff.check(GRID.T.copy(), lender).summary.unchanged == 1


def test_lazy_conjugation_and_negation():
    values = torch.tensor([[1 + 2j, 3 - 4j]])
    assert values.conj().imag.is_neg()
    assert not stdiff.compare(values.clone(), values.conj()).passed
    assert not stdiff.compare(values.imag.clone(), values.conj().imag).passed
    stdiff.check(torch.tensor([[1 - 2j, 3 + 4j]]), values.conj())
    stdiff.check(torch.tensor([[-2.0, 4.0]]), values.conj().imag)


def test_a_training_state_equals_its_own_file(tmp_path):
    net = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.BatchNorm1d(3))
    optimizer = torch.optim.AdamW(net.parameters(), lr=1e-5)
    net(torch.rand(2, 3)).sum().backward()
    optimizer.step()
    scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [3])
    state = {
        "model": net.state_dict(),
        "optimizer": optimizer.state_dict(),
        "scheduler": scheduler.state_dict(),
        "args": argparse.Namespace(out=pathlib.PurePosixPath("run"), sizes=[1, 2]),
        "mixed": [torch.ones(2), 1e-7, ("a", None), {}],
        "losses": [0.5] * 100,
        "keys": {1e-5: torch.ones(1), (1, "a"): 2, None: 3},
        "dtype": torch.bfloat16,
        "best": np.float32(0.25),
        "random": np.random.RandomState(0).get_state(),
        "bytes": b"\xff",
    }
    torch.save(state, tmp_path / "state.pt")
    live = state | {"model": net, "optimizer": optimizer, "scheduler": scheduler}
    assert stdiff.check(tmp_path / "state.pt", live, deny="metadata").metadata == ()

    optimizer.param_groups[0]["lr"] = 0.5
    (change,) = stdiff.compare(tmp_path / "state.pt", live, allow="metadata").metadata
    assert (change.key, change.before, change.after) == ("optimizer.param_groups.0.lr", "1e-5", "0.5")


def circle():
    items = [np.ones(1)]
    items.append(items)
    return items


def freed():
    tensor = torch.ones(1000)
    tensor.untyped_storage().resize_(0)
    return tensor


def partitioned():
    layer = torch.nn.Linear(2, 2, bias=False)
    layer.weight.data = torch.empty(0)
    layer.weight.ds_numel = 4
    return layer


def deep():
    nested = np.ones(1)
    for _ in range(200):
        nested = [nested]
    return nested


def fake():
    with torch._subclasses.FakeTensorMode():
        return torch.ones(3)


UNREADABLE = {
    "meta device": lambda: torch.empty(3, device="meta"),
    "sparse": lambda: torch.eye(2).to_sparse(),
    "nested tensor": lambda: torch.nested.nested_tensor([torch.ones(1), torch.ones(2)], layout=torch.jagged),
    "FakeTensor": fake,
    "freed": freed,
    "DeepSpeed": partitioned,
    "uninitialized": lambda: torch.nn.parameter.UninitializedParameter(),
    "dtype 'object'": lambda: np.array([1, "a"], dtype=object),
    "dtype 'int4'": lambda: np.ones(2, ml_dtypes.int4),
    "dtype 'void": lambda: RECORDS,
    "masked": lambda: np.ma.masked_array([1, 2], mask=[0, 1]),
    "inside a deque": lambda: collections.deque([np.ones(1)]),
    "inside a Namespace": lambda: argparse.Namespace(w=np.ones(1)),
    "inside a generator": lambda: torch.nn.Linear(1, 1).named_parameters(),
    "two values": lambda: {"a.b": np.ones(1), "a": {"b": np.ones(1)}},
    "joined by dots": lambda: {0: np.ones(1), "0": 5},
    "keys is a Tensor": lambda: {torch.ones(1): 1},
    "surrogates": lambda: {"\udc80": np.ones(1)},
    "holds itself": circle,
    "100 levels": deep,
}


@pytest.mark.parametrize("cause", UNREADABLE)
def test_what_cannot_be_read_is_named(cause):
    side = {"good": np.ones(1), "odd": UNREADABLE[cause]()}
    with pytest.raises(stdiff.Error, match=f"'odd.*{cause}"):
        stdiff.compare(side, side)


def test_a_dtensor_is_refused():
    from torch.distributed.tensor import DeviceMesh, DTensor, Shard
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=2)
    try:
        shard = DTensor.from_local(torch.ones(2), DeviceMesh("cpu", [0, 1]), [Shard(0)])
        with pytest.raises(stdiff.Error, match="'w': it is a DTensor"):
            stdiff.fingerprint({"w": shard})
    finally:
        torch.distributed.destroy_process_group()


@pytest.mark.parametrize("side", [None, {}, {"w": [1.0, 2.0]}])
def test_a_side_without_tensors_is_no_pass(side):
    with pytest.raises(stdiff.Error, match="no tensors"):
        stdiff.compare(side, side)


def test_shared_memory_gets_a_warning_at_the_callers_line():
    net = torch.nn.Linear(2, 2)
    with pytest.warns(UserWarning, match="memory of 'weight' and 1 more") as caught:
        stdiff.check(net.state_dict(), net)
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="memory"):
        stdiff.compare(GRID[:2], torch.from_numpy(GRID)[1:])
    with pytest.warns(UserWarning, match="memory"):
        stdiff.compare(RECORDS["value"], RECORDS["value"])

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        stdiff.compare(copy.deepcopy(net), net)
        stdiff.compare(GRID[0], GRID[1])


@pytest.mark.parametrize("keep", [lambda side: side, stdiff.fingerprint])
@pytest.mark.parametrize(("was", "now"), [(0.5, 0.7), ([1.0, 2.0], [1.0, 3.0])])
def test_a_pass_over_plain_values_that_differ_says_so(keep, was, now):
    before = keep({"w": np.ones(1), "loss": was})
    after = {"w": np.ones(1), "loss": now}
    with pytest.warns(UserWarning, match="differ in 'loss'"):
        report = stdiff.check(before, after)
    assert repr(report) == "<stdiff.Report PASS: 1 unchanged, metadata differs in 1>"

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert stdiff.compare(before, after, allow="metadata").passed
        assert not stdiff.compare(before, after, deny="metadata").passed


def test_the_state_dict_of_a_partitioned_model_gets_a_warning():
    start = stdiff.fingerprint(partitioned().state_dict())
    with pytest.warns(UserWarning, match="empty"):
        stdiff.compare(start, partitioned().state_dict())


def test_a_report_keeps_no_tensor_alive():
    array = np.ones(3)
    watcher = weakref.ref(array)
    report = stdiff.compare({"w": array}, {"w": np.ones(3)})
    del array
    gc.collect()
    assert report.passed
    assert watcher() is None


def test_tensors_are_read_in_place():
    # A copy of each would take 32 MiB.
    code = """
import resource, sys, numpy as np, stdiff
row = np.ones(2048, "f8")
start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
report = stdiff.compare(np.broadcast_to(row, (2048, 2048)), np.broadcast_to(row + 1, (2048, 2048)), threads=2)
added_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - start
print(report["tensor"].delta.changed == 2048 * 2048, added_kib < 48 * 1024, "torch" in sys.modules)
"""
    assert python(code) == "True True False"


def test_files_need_no_other_package(pair):
    code = "import sys, stdiff; stdiff.compare(*sys.argv[1:]); print({'numpy', 'torch', 'ray'} & set(sys.modules))"
    assert python(code, *pair) == "set()"


def test_ctrl_c_ends_a_job_while_other_threads_run():
    # The job would take an hour. The thread that interrupts it waits for the job's own thread, and needs the GIL.
    code = """
import os, signal, threading, time, numpy as np, stdiff
def interrupt():
    while len(os.listdir("/proc/self/task")) <= threads + 1:
        time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
endless = np.broadcast_to(np.float32(1), (2**18, 2**18))
threads = len(os.listdir("/proc/self/task"))
threading.Thread(target=interrupt).start()
try:
    stdiff.fingerprint(endless)
except KeyboardInterrupt:
    while len(os.listdir("/proc/self/task")) > threads:
        time.sleep(0.01)
    print(stdiff.check(np.ones(1), np.ones(1)).passed)
"""
    assert python(code) == "True"
