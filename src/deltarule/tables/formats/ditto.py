"""A lone quotation mark, which means "as above", and would else open a cell that swallows rows."""

import csv
import re


class DittoMarks:
    """Tells them from the quotes of a cell that begins with a separator or a line break."""

    def __init__(self, data: bytes, separator: str) -> None:
        self.data, self.separator = data, separator
        mark = re.escape(separator)
        start, end = rf"(?<![^{mark}\n]) *", rf"(?= *(?:{mark}|\r?\n|\Z))"
        # Quoted cells are matched too, so that the marks inside them are passed over.
        self._cells = re.compile(rf'{start}(?:(?P<lone>"){end}|"(?:[^"]|"")*+")'.encode())
        self._hint = re.compile(rf'{start}"{end}'.encode())
        self._quoted = re.compile(rf'"(?:[^"]|"")*+"{end}'.encode())

    def escaped(self, line: bytes, start: int, width: int) -> bytes:
        """The line that begins a row at `start`, with its ditto marks quoted, if it has any."""
        if not (self._hint.search(line) and (escaped := self._as_whole_row(line, width))):
            return line
        lone = next((cell for cell in self._cells.finditer(line) if cell["lone"]), None)
        if lone and (cell := self._quoted.match(self.data, start + lone.start("lone"))):
            # It could open a cell, unless the mark that would close that is a ditto mark as well.
            first = self.data.rfind(b"\n", 0, cell.end()) + 1
            last = self.data[first : self.data.find(b"\n", cell.end()) + 1 or None]
            ends = [first + c.end() for c in self._cells.finditer(last) if c["lone"]]
            if cell.end() not in ends or not self._as_whole_row(last, width):
                return line
        return escaped

    def _as_whole_row(self, line: bytes, width: int) -> bytes | None:
        escaped = self._cells.sub(lambda cell: b'""""' if cell["lone"] else cell[0], line)
        text = escaped.decode().strip() if self.separator == " " else escaped.decode()
        cells = next(csv.reader([text], delimiter=self.separator, skipinitialspace=True))
        return escaped if len(cells) == width else None
