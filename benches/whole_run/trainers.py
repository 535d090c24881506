"""SmolLM2 as torch.distributed.checkpoint saves it, over a few real ranks or a great many simulated ones."""

import os
import pickle
import socket
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from ports import Tensors
from safetensors.torch import load_file
from torch.distributed.checkpoint._dedup_save_plans import dedup_save_plans
from torch.distributed.checkpoint.default_planner import create_default_global_save_plan
from torch.distributed.checkpoint.metadata import ChunkStorageMetadata, MetadataIndex, TensorProperties
from torch.distributed.checkpoint.planner import SavePlan, TensorWriteData, WriteItem, WriteItemType
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Shard, distribute_tensor

ROWS = 0
COLUMNS = -1


def save_over_ranks(model: Path, folder: Path, ranks: int, axis: int) -> None:
    """Each rank is a process, and has one shard of every tensor along `axis`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torch.multiprocessing.spawn(save_rank, (ranks, port, model, folder, axis), nprocs=ranks)


def save_rank(rank: int, ranks: int, port: int, model: Path, folder: Path, axis: int) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group("gloo", init_method=f"tcp://127.0.0.1:{port}", rank=rank, world_size=ranks)
    mesh = init_device_mesh("cpu", (ranks,))
    state = {}
    for name, weight in load_file(model).items():
        state[name] = distribute_tensor(weight, mesh, [Shard(axis % weight.dim())], src_data_rank=None)
    dcp.save(state, checkpoint_id=folder)
    dist.destroy_process_group()


class RowsPlanner(dcp.DefaultSavePlanner):
    """Gives torch's writer the rows that a write item names."""

    def __init__(self, model: Tensors) -> None:
        super().__init__()
        self.model = model

    def resolve_data(self, write_item: WriteItem) -> torch.Tensor:
        assert write_item.tensor_data
        chunk = write_item.tensor_data.chunk
        return self.model[write_item.index.fqn].narrow(0, chunk.offsets[0], chunk.sizes[0]).clone()


def save_over_simulated_ranks(model: Path, folder: Path, ranks: int) -> None:
    """One process takes each rank's turn, with torch's own planner and writer."""
    tensors = load_file(model)
    plans = []
    for rank in range(ranks):
        plans.append(SavePlan([rows_of_rank(name, weight, rank, ranks) for name, weight in tensors.items()]))
    plans, metadata = create_default_global_save_plan(dedup_save_plans(plans))

    writer = dcp.FileSystemWriter(folder, sync_files=False)
    writer.set_up_storage_writer(is_coordinator=True)
    writer.prepare_local_plan(plans[0])
    results = []
    for plan in writer.prepare_global_plan(plans):
        written = writer.write_data(plan, RowsPlanner(tensors)).wait()
        # Real results are pickled on their way to rank 0, so no two ranks share an object.
        results.append(pickle.loads(pickle.dumps(written)))
    writer.finish(metadata, results)


def rows_of_rank(name: str, weight: torch.Tensor, rank: int, ranks: int) -> WriteItem:
    rows, first = Shard.local_shard_size_and_offset(len(weight), ranks, rank)
    offsets = torch.Size([first] + [0] * (weight.dim() - 1))
    chunk = ChunkStorageMetadata(offsets, torch.Size([rows, *weight.shape[1:]]))
    data = TensorWriteData(chunk, TensorProperties.create_from_tensor(weight), weight.shape)
    return WriteItem(MetadataIndex(name, offsets), WriteItemType.SHARD, tensor_data=data)
