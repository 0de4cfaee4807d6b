"""The compiled engine: the equations of `network/` as Numba kernels over explicit vectors.

`engine` and `plan` are ordinary Python. `steps` is the entry for training. It runs `passes`
(forward and backward, threads splitting the rows) and then `update` (threads splitting the
weights). No sum's order depends on the splits, so neither do the bits. `split_k` and `online` are
quicker ways through the first layer, for a tall one and for one row at a time.

Machine detail is confined to `target`, `pointers`, `vectors`, `elementary`, `machine` and `tile`.
"""
