"""A user's file or frame as a data frame of numbers, booleans, dates and text.

table       the whole job
pieces, blockwise
            the same for a long file, a piece at a time
source      from a path to bytes, and to text
delimited, bulk, workbooks, xlsx, parquet, arff, records, arrays, frames, nested
            from each family of formats to `Cells`
layout, rows
            where the table lies, and which of its rows are data
names       what its columns are called
columns, distinct, numbers, dates, missing
            how their values are written
schema      what is remembered for the next table
"""

from .names import find_column
from .options import ReadOptions, TableError
from .table import Table, load_table, read_table
