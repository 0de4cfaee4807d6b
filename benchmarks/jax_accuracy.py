"""The Tabular models' test error on the JAX engine, beside the CPU engine's.

python benchmarks/jax_accuracy.py [--device gpu] concrete.csv:compressive_strength …
"""

import argparse

import numpy as np
from held_out import tabular_error

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", metavar="FILE:TARGET")
    parser.add_argument("--device", default="jax-cpu")
    parser.add_argument("--seeds", type=int, default=8, help="Each has its own split.")
    arguments = parser.parse_args()
    for table in arguments.tables:
        ours, cpu = np.array(
            [
                [tabular_error(table, seed, device) for seed in range(arguments.seeds)]
                for device in (arguments.device, "cpu")
            ]
        )
        ratios = ours / cpu
        print(
            f"{table}: {arguments.device} {ours.mean():.5g}, cpu {cpu.mean():.5g}, ratio "
            f"{ours.mean() / cpu.mean():.4f} (by seed {min(ratios):.4f} to {max(ratios):.4f})"
        )
