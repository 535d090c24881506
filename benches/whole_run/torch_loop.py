"""The comparison that people write by hand today, as a baseline. Usage: torch_loop.py BEFORE AFTER"""

import sys

from safetensors import safe_open

with safe_open(sys.argv[1], "pt") as before, safe_open(sys.argv[2], "pt") as after:
    for name in sorted(set(before.keys()) & set(after.keys())):
        old, new = before.get_tensor(name).float(), after.get_tensor(name).float()
        step = new - old
        print(name, step.abs().max(), step.norm() / old.norm(), new.mean() - old.mean(), new.std() - old.std())
