"""The files of the whole-run benchmark: SmolLM2-135M and its Instruct release, in each form that is timed.

Quantized copies hold random codes in the real layouts, which decode at the same cost as real ones.
"""

import json
import math
import subprocess
from enum import IntEnum
from pathlib import Path

import gguf
import torch
import trainers
from huggingface_hub import hf_hub_download
from ports import LAYERS, Port, Tensors, interleave_head_halves
from safetensors.torch import load_file, save_file


class Side(IntEnum):
    """A side of the comparison. Its number is part of a file's name, and seeds its random values."""

    BEFORE = 0
    AFTER = 1


REPOSITORIES = {
    Side.BEFORE: "HuggingFaceTB/SmolLM2-135M",
    Side.AFTER: "HuggingFaceTB/SmolLM2-135M-Instruct",
}

# The architecture of both models.
HIDDEN_SIZE = 576
INTERMEDIATE_SIZE = 1536
CONTEXT_LENGTH = 8192
HEADS = 9
KEY_VALUE_HEADS = 3
RMS_NORM_EPSILON = 1e-5

# GPTQ and AWQ pack their codes into 32-bit words.
BITS = 4
CODES_PER_WORD = 32 // BITS
GROUP_SIZE = 64
FP8_BLOCK_SIZE = 128

LORA_RANK = 16
LORA_ALPHA = 32

# Those of Llama 3 8B, each of which takes many tiles to transpose.
LARGE_PROJECTIONS = {
    "model.layers.0.mlp.up_proj.weight": (14336, 4096),
    "model.layers.0.mlp.down_proj.weight": (4096, 14336),
}

# The shape of a checkpoint of many small tensors.
SMALL_TENSOR_SIZE = 256
EXPERTS_PER_LAYER = 1000


class Inputs:
    """Makes each input on first use, and keeps it in `folder`. Each public method returns an input's path."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def original(self, side: Side) -> Path:
        """The model as it was published, in BF16."""
        path = self.folder / f"bf16-{side.value}.safetensors"
        if not path.exists():
            path.symlink_to(hf_hub_download(REPOSITORIES[side], "model.safetensors"))
        return path

    def cast(self, side: Side, dtype: torch.dtype) -> Path:
        path = self.folder / f"{dtype}-{side.value}"
        if not path.exists():
            save_file({name: weight.to(dtype) for name, weight in self._load(side).items()}, path)
        return path

    def integers(self, side: Side) -> Path:
        """The model in millionths, as I32."""
        path = self.folder / f"i32-{side.value}"
        if not path.exists():
            save_file({name: (weight.float() * 1e6).int() for name, weight in self._load(side).items()}, path)
        return path

    def small_integers(self, side: Side) -> Path:
        """The model in hundredths, as I8."""
        path = self.folder / f"i8-{side.value}"
        if not path.exists():
            model = self._load(side)
            save_file({name: (weight * 100).clamp(-127, 127).char() for name, weight in model.items()}, path)
        return path

    def diverged(self) -> Path:
        """AFTER with a NaN in every thousand values."""
        path = self.folder / "diverged"
        if not path.exists():
            model = self._load(Side.AFTER)
            for weight in model.values():
                weight.view(-1)[::1000] = math.nan
            save_file(model, path)
        return path

    def transposed(self) -> Path:
        """AFTER with every matrix that is not square the other way round."""
        path = self.folder / "not-square-transposed"
        if not path.exists():
            model = self._load(Side.AFTER)
            for name, weight in model.items():
                if weight.shape != weight.t().shape:
                    model[name] = weight.t().contiguous()
            save_file(model, path)
        return path

    def merged(self) -> Path:
        """BEFORE with the adapter merged into it."""
        path = self.folder / "lora-merged"
        if not path.exists():
            save_file(merge(self._load(Side.BEFORE), load_file(self.adapter() / "adapter_model.safetensors")), path)
        return path

    def pickled(self, side: Side) -> Path:
        """The model as `torch.save` writes it."""
        path = self.folder / f"{side.value}.bin"
        if not path.exists():
            torch.save(self._load(side), path)
        return path

    def distributed(self, axis: int) -> Path:
        """AFTER as four ranks save it, each with a quarter of every tensor along `axis`."""
        path = self.folder / f"dcp-axis{axis}"
        if not path.exists():
            trainers.save_over_ranks(self.original(Side.AFTER), path, ranks=4, axis=axis)
        return path

    def distributed_widely(self) -> Path:
        """AFTER in the files of 1,024 ranks."""
        path = self.folder / "dcp-1024"
        if not path.exists():
            trainers.save_over_simulated_ranks(self.original(Side.AFTER), path, ranks=1024)
        return path

    def tenfold(self, side: Side) -> Path:
        """A folder of ten shards, each a copy of the model."""
        path = self.folder / f"tenfold-{side.value}"
        if not path.exists():
            write_copies(self._load(side), 10, path)
        return path

    def many(self, side: Side, count: int, prefix: str = "") -> Path:
        """A file of `count` small random tensors."""
        path = self.folder / f"many-{count}-{side.value}-{prefix}"
        if not path.exists():
            save_file(small_experts(count, prefix, seed=side.value), path)
        return path

    def quantized(self, method: str) -> Path:
        """BEFORE as a folder in the layout of `fp8`, `gptq` or `awq`."""
        path = self.folder / method
        if not path.exists():
            write_quantized(self._load(Side.BEFORE), method, path)
        return path

    def adapter(self) -> Path:
        """A LoRA adapter for every projection of BEFORE."""
        path = self.folder / "lora"
        if not path.exists():
            write_adapter(self._load(Side.BEFORE), path)
        return path

    def ported(self, side: Side, port: Port) -> Path:
        path = self.folder / f"{port.name}-{side.value}"
        if not path.exists():
            save_file(port.convert(self._load(side)), path)
        return path

    def large(self, side: Side, port: Port | None = None) -> Path:
        """Two random projections of an 8B model's sizes, as they are or ported."""
        path = self.folder / f"large-{port.name if port else 'plain'}-{side.value}"
        if not path.exists():
            torch.manual_seed(side.value)
            tensors = {name: torch.randn(shape, dtype=torch.bfloat16) for name, shape in LARGE_PROJECTIONS.items()}
            save_file(port.convert(tensors) if port else tensors, path)
        return path

    def policy(self, port: Port) -> Path:
        path = self.folder / f"{port.name}.toml"
        path.write_text(port.policy)
        return path

    def gguf(self, quantization: str) -> Path:
        """BEFORE as llama.cpp quantizes it."""
        path = self.folder / f"{quantization}.gguf"
        if not path.exists():
            command: list[str | Path] = ["llama-quantize", self._f32_gguf(), path, quantization]
            subprocess.run(command, check=True, capture_output=True)
        return path

    def _f32_gguf(self) -> Path:
        path = self.folder / "f32.gguf"
        if not path.exists():
            write_gguf(self._load(Side.BEFORE), path)
        return path

    def _load(self, side: Side) -> Tensors:
        return load_file(self.original(side))


def write_copies(model: Tensors, count: int, folder: Path) -> None:
    folder.mkdir()
    for index in range(count):
        shard = {f"copy{index}.{name}": weight for name, weight in model.items()}
        save_file(shard, folder / f"model-{index + 1:05}-of-{count:05}.safetensors")


def small_experts(count: int, prefix: str, seed: int) -> Tensors:
    generator = torch.Generator().manual_seed(seed)
    rows = torch.randn(count, SMALL_TENSOR_SIZE, generator=generator)
    experts = {}
    for index, row in enumerate(rows):
        layer, expert = divmod(index, EXPERTS_PER_LAYER)
        # safetensors refuses tensors that share memory.
        experts[f"{prefix}model.layers.{layer}.mlp.experts.{expert}.weight"] = row.clone()
    return experts


def is_projection(name: str) -> bool:
    return "proj" in name


def write_quantized(model: Tensors, method: str, folder: Path) -> None:
    stored: Tensors = {}
    for name, weight in model.items():
        if not is_projection(name):
            stored[name] = weight
        elif method == "fp8":
            stored |= fp8_parts(name, weight)
        else:
            stored |= packed_parts(name, weight, method)
    config = {"quantization_config": {"quant_method": method, "bits": BITS, "group_size": GROUP_SIZE}}

    folder.mkdir()
    save_file(stored, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))


def fp8_parts(name: str, weight: torch.Tensor) -> Tensors:
    blocks = [math.ceil(size / FP8_BLOCK_SIZE) for size in weight.shape]
    return {name: weight.to(torch.float8_e4m3fn), f"{name}_scale_inv": torch.rand(blocks)}


def packed_parts(name: str, weight: torch.Tensor, method: str) -> Tensors:
    """GPTQ packs a weight's codes along its inputs, and AWQ along its outputs."""
    module = name.removesuffix(".weight")
    outputs, inputs = weight.shape
    groups = inputs // GROUP_SIZE
    if method == "gptq":
        codes = random_words(inputs // CODES_PER_WORD, outputs)
    else:
        codes = random_words(inputs, outputs // CODES_PER_WORD)
    return {
        f"{module}.qweight": codes,
        f"{module}.qzeros": random_words(groups, outputs // CODES_PER_WORD),
        f"{module}.scales": torch.rand(groups, outputs).half(),
    }


def random_words(rows: int, columns: int) -> torch.Tensor:
    limits = torch.iinfo(torch.int32)
    return torch.randint(limits.min, limits.max, (rows, columns), dtype=torch.int32)


def write_adapter(model: Tensors, folder: Path) -> None:
    adapter: Tensors = {}
    for name, weight in model.items():
        if is_projection(name):
            module = "base_model.model." + name.removesuffix(".weight")
            outputs, inputs = weight.shape
            adapter[f"{module}.lora_A.weight"] = torch.randn(LORA_RANK, inputs) * 0.02
            adapter[f"{module}.lora_B.weight"] = torch.randn(outputs, LORA_RANK) * 0.02
    config = {"peft_type": "LORA", "r": LORA_RANK, "lora_alpha": LORA_ALPHA}

    folder.mkdir()
    save_file(adapter, folder / "adapter_model.safetensors")
    (folder / "adapter_config.json").write_text(json.dumps(config))


def merge(model: Tensors, adapter: Tensors) -> Tensors:
    merged = dict(model)
    for name, weight in model.items():
        if is_projection(name):
            module = "base_model.model." + name.removesuffix(".weight")
            update = adapter[f"{module}.lora_B.weight"] @ adapter[f"{module}.lora_A.weight"]
            merged[name] = (weight.float() + update * LORA_ALPHA / LORA_RANK).to(weight.dtype)
    return merged


def write_gguf(model: Tensors, path: Path) -> None:
    """Convert to F32 as llama.cpp's converter does, with only the metadata that llama-quantize needs."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(LAYERS)
    writer.add_context_length(CONTEXT_LENGTH)
    writer.add_embedding_length(HIDDEN_SIZE)
    writer.add_feed_forward_length(INTERMEDIATE_SIZE)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KEY_VALUE_HEADS)
    writer.add_layer_norm_rms_eps(RMS_NORM_EPSILON)

    gguf_names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, LAYERS)
    for name, weight in model.items():
        if "q_proj" in name or "k_proj" in name:
            weight = interleave_head_halves(weight)
        gguf_name = gguf_names.get_name(name, try_suffixes=(".weight",))
        writer.add_tensor(str(gguf_name), weight.float().numpy())

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
