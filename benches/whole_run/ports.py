"""SmolLM2 in other layouts, each with the map that leads there."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

Tensors = dict[str, torch.Tensor]

LAYERS = 30
HEAD_SIZE = 64
# The projections that inference engines fuse, by the name that they give the result.
FUSED = {
    "self_attn.qkv_proj": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "mlp.gate_up_proj": ["mlp.gate_proj", "mlp.up_proj"],
}
PROJECTIONS = "model.layers.{n}.{block}.{part}_proj.weight"


@dataclass(frozen=True)
class Port:
    """A change of layout, and the policy that states it."""

    name: str
    convert: Callable[[Tensors], Tensors]
    policy: str


def weight_name(layer: int | str, module: str) -> str:
    return f"model.layers.{layer}.{module}.weight"


def fuse(model: Tensors) -> Tensors:
    fused = dict(model)
    for layer in range(LAYERS):
        for whole, parts in FUSED.items():
            fused[weight_name(layer, whole)] = torch.cat([fused.pop(weight_name(layer, part)) for part in parts])
    return fused


def fusion_maps(parts_key: str, whole_key: str, step: str) -> str:
    policy = ""
    for whole, parts in FUSED.items():
        part_names = [weight_name("{n}", part) for part in parts]
        policy += f"[[map]]\n{parts_key} = {part_names}\n{whole_key} = '{weight_name('{n}', whole)}'\n{step} = 0\n"
    return policy


def on_projections(change: Callable[[torch.Tensor], torch.Tensor]) -> Callable[[Tensors], Tensors]:
    def convert(model: Tensors) -> Tensors:
        return {name: change(weight).contiguous() if "proj" in name else weight for name, weight in model.items()}

    return convert


def interleave_head_halves(weight: torch.Tensor) -> torch.Tensor:
    """Order the rows of Q or K as llama.cpp's rotary embedding expects them."""
    halves = weight.reshape(-1, 2, HEAD_SIZE // 2, weight.shape[1])
    return halves.transpose(1, 2).reshape(weight.shape)


CONCAT = Port("concat", fuse, fusion_maps("from", "to", "concat"))
# Here it is BEFORE that is converted.
SPLIT = Port("split", fuse, fusion_maps("to", "from", "split"))
PERMUTED_ROWS = Port(
    "rows",
    on_projections(interleave_head_halves),
    f"""[[map]]
from = '{PROJECTIONS}'
rearrange = '(heads two half) in -> (heads half two) in'
sizes = {{ two = 2, half = {HEAD_SIZE // 2} }}
""",
)
TRANSPOSED = Port(
    "transposed", on_projections(torch.t), f"[[map]]\nfrom = '{PROJECTIONS}'\nrearrange = 'out in -> in out'\n"
)
