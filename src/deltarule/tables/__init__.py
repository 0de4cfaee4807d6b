"""A user's file or frame as a data frame of numbers, booleans, dates and text.

table       the whole job
pieces, blockwise
            the same for a long file, a piece at a time
source      from a path to bytes, and to text
delimited, ditto, plan, bulk; workbooks, xlsx, ods; parquet, arff, records, arrays; frames, nested
            from each family of formats to `Cells`
layout, units, rows
            where the table lies, and which of its rows are data
names       what its columns are called
columns, distinct, blocks, ambiguity; numbers, amounts, dates, words, missing
            how their values are written
schema      what is remembered for the next table
"""

from .names import find_column
from .options import ReadOptions, TableError
from .table import Table, load_table, read_table
