"""The files of the whole-run benchmark: SmolLM2-135M and its Instruct release, in each form that is timed.

Quantized copies hold random codes in the real layouts, which decode at the same cost as real ones.
"""

import json
import subprocess
from collections.abc import Callable
from pathlib import Path

import gguf
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file

Tensors = dict[str, torch.Tensor]
MODELS = ("HuggingFaceTB/SmolLM2-135M", "HuggingFaceTB/SmolLM2-135M-Instruct")


class Inputs:
    """Makes each input on first use, and keeps it in `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def made(self, name: str, write: Callable[[Path], object]) -> Path:
        path = self.folder / name
        if not path.exists():
            write(path)
        return path

    def original(self, side: int) -> Path:
        return self.made(
            f"bf16-{side}.safetensors", lambda p: p.symlink_to(hf_hub_download(MODELS[side], "model.safetensors"))
        )

    def tensors(self, side: int = 0) -> Tensors:
        return load_file(self.original(side))

    def cast(self, side: int, dtype: torch.dtype) -> Path:
        return self.made(
            f"{dtype}-{side}", lambda p: save_file({k: w.to(dtype) for k, w in self.tensors(side).items()}, p)
        )

    def pickled(self, side: int) -> Path:
        return self.made(f"{side}.bin", lambda path: torch.save(self.tensors(side), path))

    def tenfold(self, side: int) -> Path:
        def write(path: Path) -> None:
            path.mkdir()
            for n in range(10):
                shard = {f"copy{n}.{name}": w for name, w in self.tensors(side).items()}
                save_file(shard, path / f"model-{n + 1:05}-of-00010.safetensors")

        return self.made(f"tenfold-{side}", write)

    def many(self, count: int, seed: int, prefix: str = "") -> Path:
        def write(path: Path) -> None:
            rows = torch.randn(count, 256, generator=torch.Generator().manual_seed(seed))
            names = (f"{prefix}model.layers.{n // 1000}.mlp.experts.{n % 1000}.weight" for n in range(count))
            save_file({name: row.clone() for name, row in zip(names, rows, strict=True)}, path)

        return self.made(f"many-{count}-{seed}-{prefix}", write)

    def folder_of(
        self, name: str, files: tuple[str, str], config: object, parts: Callable[[str, torch.Tensor], Tensors]
    ) -> Path:
        def write(path: Path) -> None:
            path.mkdir()
            save_file({k: v for item in self.tensors().items() for k, v in parts(*item).items()}, path / files[0])
            (path / files[1]).write_text(json.dumps(config))

        return self.made(name, write)

    def quantized(self, method: str) -> Path:
        def words(*shape: int) -> torch.Tensor:
            return torch.randint(-(2**31), 2**31 - 1, shape, dtype=torch.int32)

        def parts(name: str, w: torch.Tensor) -> Tensors:
            if "proj" not in name:
                return {name: w}
            stem, (rows, columns) = name.removesuffix("weight"), w.shape
            if method == "fp8":
                scales = torch.rand(-(-rows // 128), -(-columns // 128))
                return {name: w.to(torch.float8_e4m3fn), f"{name}_scale_inv": scales}
            packed = words(columns // 8, rows) if method == "gptq" else words(columns, rows // 8)
            grid = {"qzeros": words(columns // 64, rows // 8), "scales": torch.rand(columns // 64, rows).half()}
            return {stem + part: tensor for part, tensor in (grid | {"qweight": packed}).items()}

        config = {"quantization_config": {"quant_method": method, "bits": 4, "group_size": 64}}
        return self.folder_of(method, ("model.safetensors", "config.json"), config, parts)

    def adapter(self) -> Path:
        def parts(name: str, w: torch.Tensor) -> Tensors:
            stem = "base_model.model." + name.removesuffix("weight")
            shapes = {"lora_A.weight": (16, w.shape[-1]), "lora_B.weight": (w.shape[0], 16)}
            return {stem + part: torch.randn(shape) * 0.02 for part, shape in shapes.items() if "proj" in name}

        config = {"peft_type": "LORA", "r": 16, "lora_alpha": 32}
        return self.folder_of("lora", ("adapter_model.safetensors", "adapter_config.json"), config, parts)

    def gguf(self, kind: str) -> Path:
        def convert(path: Path) -> None:
            writer, names = gguf.GGUFWriter(path, "llama"), gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, 30)
            sizes = {"block_count": 30, "context_length": 8192, "embedding_length": 576, "feed_forward_length": 1536}
            for key, size in (sizes | {"attention.head_count": 9, "attention.head_count_kv": 3}).items():
                writer.add_uint32(f"llama.{key}", size)
            writer.add_layer_norm_rms_eps(1e-5)
            for name, w in self.tensors().items():
                if "q_proj" in name or "k_proj" in name:
                    w = w.reshape(-1, 2, 32, 576).transpose(1, 2).reshape(w.shape)
                writer.add_tensor(str(names.get_name(name, try_suffixes=(".weight",))), w.float().numpy())
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_tensors_to_file()
            writer.close()

        def quantize(path: Path) -> None:
            subprocess.run(
                ["llama-quantize", self.made("f32.gguf", convert), path, kind], check=True, capture_output=True
            )

        return self.made(f"{kind}.gguf", quantize)
