"""The compiled engine: the equations of `network/` as Numba kernels over explicit vectors.

`engine` and `plan` are ordinary Python. `steps` is the entry for training. It runs `passes`
(forward and backward, threads splitting the rows) and then `update` (threads splitting the
weights). No sum crosses a split, so the bits do not depend on the number of threads.

Machine detail is confined to `target`, `pointers`, `vectors`, `elementary`, `machine` and `tile`.
"""
