"""Copies of the weights for the products, which the update writes while the weights are in cache.

A packed matrix is a run of strips, one vector wide and `depth` rows long, so that a tile reads
memory in order. The backward pass needs the transpose; a layer in bfloat16 also needs W.
"""

from .bfloat16 import pair
from .compiling import kernel
from .plan import ABSENT, Job, Plan, Task
from .pointers import Reals
from .tile import transpose
from .vectors import lanes


@kernel
def pack(plan: Plan, job: Job, task: Task, scratch: Reals) -> None:
    """One task's rectangle of weights."""
    layer, width = plan.layers[task.layer], lanes(scratch)
    W, stride, columns = job.parameters + task.offset, task.stride, task.columns
    if layer.paired:
        corner = task.first_column * layer.depth + task.first_row // 2 * width
        to = job.work + (layer.paired_weights + corner), width, layer.depth * width
        rows = -(-task.rows // width) * width  # With the padding, which is transposed too.
        pairs_stride = -(-columns // (2 * width)) * width
        pair((W, stride), rows, columns, (scratch, pairs_stride), to)
        W, stride, columns = scratch, pairs_stride, (columns + 1) // 2
    if layer.transposed != ABSENT:
        depth = layer.transposed_depth
        corner = task.first_row * depth + (task.first_column >> layer.paired) * width
        for i in range(0, task.rows, width):
            for j in range(0, columns, width):
                to = job.work + (layer.transposed + corner + i * depth + j * width)
                transpose(to, width, W + (i * stride + j), stride)
