"""MNIST test errors through the command, three seeds each: the figures of docs/claims.md."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

# Chosen by training on the first 50,000 training images and scoring the other 10,000.
SHARED = "--learning-rate 0.002 --dropout 0.1 --input-dropout 0.35 --weight-decay 0.2"
RUNS = "--hidden 800 --epochs 30", "--hidden 500,300 --epochs 60"
RUNS += tuple(f"{flags} --dtype bfloat16" for flags in RUNS)


def error(folder, flags, seed):
    train, test = (folder / f"{part}-images-idx3-ubyte.gz" for part in ("train", "t10k"))
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "deltarule", "train", train, "--test", test, "--json"]
        command += [*flags.split(), "--seed", str(seed), "-o", Path(scratch, "m.safetensors")]
        result = subprocess.run(command, capture_output=True, check=True)
    return 100 - 100 * json.loads(result.stdout)["score"]["model"]["accuracy"]


if __name__ == "__main__":
    for flags in RUNS:
        errors = [error(Path(sys.argv[1]), f"{flags} {SHARED}", seed) for seed in range(3)]
        print(flags, *(f"{e:.2f}%" for e in errors), f"mean {sum(errors) / 3:.2f}%", flush=True)
