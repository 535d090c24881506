"""The comparison that people write by hand today, as a baseline. Usage: torch_loop.py BEFORE AFTER"""

import sys

from safetensors import safe_open


def compare(before_path: str, after_path: str) -> None:
    with safe_open(before_path, "pt") as before_file, safe_open(after_path, "pt") as after_file:
        shared_names = set(before_file.keys()) & set(after_file.keys())
        for name in sorted(shared_names):
            before = before_file.get_tensor(name).float()
            after = after_file.get_tensor(name).float()
            delta = after - before
            max_abs = delta.abs().max()
            rel_l2 = delta.norm() / before.norm()
            mean_delta = after.mean() - before.mean()
            std_delta = after.std() - before.std()
            print(name, max_abs, rel_l2, mean_delta, std_delta)


if __name__ == "__main__":
    compare(sys.argv[1], sys.argv[2])
