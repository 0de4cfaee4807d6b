"""Files to frames, and frames to numbers."""

from deltarule.tables.table import (
    ReadOptions,
    Table,
    TableError,
    find_column,
    load_table,
    read_table,
)

__all__ = ["ReadOptions", "Table", "TableError", "find_column", "load_table", "read_table"]
