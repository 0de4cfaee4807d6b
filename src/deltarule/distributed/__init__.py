"""Training on Dask frames and arrays: streamed on this machine, or on a cluster's workers.

An estimator sets itself up on a sample, exactly as it does for rows in memory, and validates on it
too. Only the steps of its loop see all the rows.

parts    the arguments of `fit`, partition by partition
sample   a bounded sample that misses nothing rare
survey   the first pass, which draws it
coding   a partition as the numbers that an engine takes
blocks   the second pass, which deals every partition's rows into blocks, on disk or on workers
rounds   the loop's steps on those blocks, shared among the workers
"""
