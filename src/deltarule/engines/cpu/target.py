"""The processor that Numba compiles for, and the sizes that suit it."""

from typing import NamedTuple

from numba.core.registry import cpu_target

TRIPLE, CPU_NAME, FEATURES = cpu_target.target_context.codegen().magic_tuple()
IS_X86 = TRIPLE.startswith("x86_64")
IS_ARM = TRIPLE.startswith(("aarch64", "arm64"))
# On Intel's processors the same instructions are slower than float32's, as are Apple's own.
HAS_FAST_BFLOAT16 = "+avx512bf16" in FEATURES.split(",") and CPU_NAME.startswith("znver")


class Tile(NamedTuple):
    """The sums that the matrix kernel keeps in registers: `rows` × `vectors` vectors of them."""

    vector_bytes: int
    rows: int
    vectors: int


def _tile() -> Tile:
    features = FEATURES.split(",")
    if "+avx512f" in features:
        return Tile(64, 6, 4)  # 24 of 32 registers.
    if "+avx2" in features:
        return Tile(32, 6, 2)  # 12 of 16.
    if IS_ARM:
        return Tile(16, 5, 4)  # 20 of 32: NEON also holds the broadcast elements in registers.
    return Tile(16, 4, 2)


VECTOR_BYTES, TILE_ROWS, TILE_VECTORS = _tile()
DEPTH_BLOCK = 128  # Rows of B that a tile runs down at a time: at most 32 KB, to stay in L1.
ROW_GROUP = 6  # Threads share out rows in these, which part no pair of bfloat16 values.
PIECE = 512  # Rows in flight. A larger batch goes through in pieces, adding up its gradient.
TASK_ROWS, TASK_COLUMNS = 48, 256  # Weights that are updated while their gradient is in cache.
