"""MNIST test errors through the command, three seeds each: the figures of docs/claims.md."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# Chosen by training on the first 50,000 training images and scoring the other 10,000.
ADAM = "--learning-rate 0.002 --dropout 0.1 --input-dropout 0.35 --weight-decay 0.2"
RUNS = [
    "--hidden 512,512,512,512 --activation gelu --solver muon --epochs 200 --batch-size 256 "
    "--learning-rate 0.0002 --input-dropout 0.35 --dropout 0.05 --max-norm 1 "
    "--label-smoothing 0.1 --dtype bfloat16",
    f"--hidden 500,300 --epochs 60 {ADAM}",
    f"--hidden 500,300 --epochs 60 {ADAM} --dtype bfloat16",
    f"--hidden 800 --epochs 30 {ADAM}",
]


def error(folder, flags, seed):
    train, test = (folder / f"{part}-images-idx3-ubyte.gz" for part in ("train", "t10k"))
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "deltarule", "train", train, "--test", test, "--json"]
        command += [*flags.split(), "--seed", str(seed), "-o", Path(scratch, "m.safetensors")]
        result = subprocess.run(command, capture_output=True, check=True)
    return 100 - 100 * json.loads(result.stdout)["score"]["model"]["accuracy"]


if __name__ == "__main__":
    for flags in RUNS:
        started = time.perf_counter()
        errors = [error(Path(sys.argv[1]), flags, seed) for seed in range(3)]
        print(f"{(time.perf_counter() - started) / 3:.0f} s each:", end=" ")
        print(flags, *(f"{e:.2f}%" for e in errors), f"mean {sum(errors) / 3:.2f}%", flush=True)
