"""Tensors on a device, with host memory that plays the part of one."""

import ctypes
import threading
import weakref

import numpy as np
import pytest
import torch

import stdiff

CUDA = 2
# Several of the library's chunks.
ELEMENTS = 1 << 20


class Bus:
    """Counts the copies to the host."""

    def __init__(self):
        self.copies = []
        self.most_alive = 0
        self.threads = set()

    def carry(self, array):
        copy = array.copy(order="K")
        self.copies.append(weakref.ref(copy))
        self.most_alive = max(self.most_alive, sum(copy() is not None for copy in self.copies))
        self.threads.add(threading.current_thread())
        return copy


class DlpackOnDevice:
    """Its own memory holds zeros, so a read that skips the copy gets wrong values."""

    def __init__(self, array, bus):
        self.array = array
        self.bus = bus

    def __dlpack_device__(self):
        return CUDA, 0

    def __dlpack__(self, *, max_version=None, dl_device=None, copy=None):
        if dl_device is not None:
            return self.bus.carry(self.array).__dlpack__(max_version=max_version)
        capsule = np.zeros_like(self.array).__dlpack__()
        pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        # In a DLTensor, the device follows the pointer to the data.
        ctypes.c_int.from_address(tensor + ctypes.sizeof(ctypes.c_void_p)).value = CUDA
        return capsule


def torch_on_device(array, bus):
    class OnDevice(torch.Tensor):
        device = torch.device("cuda", 0)

        def cpu(self):
            return torch.from_numpy(bus.carry(array))

    return torch.zeros(array.shape, dtype=torch.float32).as_subclass(OnDevice)


@pytest.mark.parametrize("on_device", [DlpackOnDevice, torch_on_device])
def test_each_is_copied_once_and_one_at_a_time(on_device):
    bus = Bus()
    host = {f"w{index}": np.full(ELEMENTS, index + 1, "f4") for index in range(6)}
    device = {name: on_device(array, bus) for name, array in host.items()}
    assert stdiff.check(host, device, threads=1).summary.unchanged == 6
    assert (len(bus.copies), bus.most_alive) == (6, 1)

    assert stdiff.check(host, device, threads=8).summary.unchanged == 6
    # The caller's thread has the caller's stream.
    assert bus.threads == {threading.current_thread()}


@pytest.mark.parametrize("on_device", [DlpackOnDevice, torch_on_device])
def test_a_copy_may_come_in_another_order(on_device):
    turned = np.arange(12, dtype="f4").reshape(3, 4).T
    assert stdiff.check(turned, on_device(turned, Bus())).summary.unchanged == 1


def test_structure_needs_no_copy():
    bus = Bus()
    stdiff.check(np.ones(3), DlpackOnDevice(np.ones(3), bus), structure_only=True)
    assert bus.copies == []


def test_a_device_that_exports_only_copies():
    class OnlyCopies(DlpackOnDevice):
        def __dlpack__(self, **keywords):
            if "dl_device" not in keywords:
                raise BufferError
            return super().__dlpack__(**keywords)

    assert stdiff.check(np.ones(3), OnlyCopies(np.ones(3), Bus())).summary.unchanged == 1


@pytest.mark.parametrize(
    ("carry", "cause"), [(lambda array: 1 / 0, "ZeroDivisionError"), (lambda array: array[:1], "another dtype, shape")]
)
def test_a_bad_copy_is_named(carry, cause):
    bus = Bus()
    bus.carry = carry
    with pytest.raises(stdiff.Error, match=f"'w'.*{cause}"):
        stdiff.compare({"w": np.ones(3)}, {"w": DlpackOnDevice(np.ones(3), bus)})
