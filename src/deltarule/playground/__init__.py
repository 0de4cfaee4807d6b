"""A page on which a network learns. The library's own estimators do the training.

ready_sets, rows    the data, as the network sees it
settings, lessons   what can be set, and the setups that teach something
session, script     one tab's network, and the Python that repeats its run
views               the numbers behind each picture
tab, server         the page's requests, and who may make them
kernels             compiling, while the page is already open

The page is `pages/templates/playground`. It draws, and computes nothing of the network.
"""

from .rows import ready_rows, table_rows
