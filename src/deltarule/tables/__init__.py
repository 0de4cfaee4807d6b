"""A user's file or frame as a data frame of numbers, booleans, dates and text.

table, pieces   the whole job, and the same for a long file a piece at a time
formats/        from a file to `Cells`
frames, nested  from a frame, an array or dicts to `Cells`
layout/         where the table lies, and which of its rows are data
names           what its columns are called
values/         how their values are written
schema          what is remembered for the next table
"""

from .names import find_column
from .options import ReadOptions, TableError
from .table import Table, load_table, read_table
