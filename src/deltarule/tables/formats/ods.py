"""The merged cells of an OpenDocument sheet, which calamine does not report."""

import io
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
Range = tuple[tuple[int, int], tuple[int, int]]  # Its first and last cell, as (row, column) from 0.


def is_ods(data: bytes) -> bool:
    return data.startswith(b"PK") and "content.xml" in zipfile.ZipFile(io.BytesIO(data)).namelist()


def merged_ranges(data: bytes, sheet: str) -> Iterator[Range]:
    def number(element: ElementTree.Element, of: str) -> int:
        return max(1, int(element.get(f"{_TABLE}number-{of}", 1)))

    row, name = 0, None
    with zipfile.ZipFile(io.BytesIO(data)) as archive, archive.open("content.xml") as content:
        for event, element in ElementTree.iterparse(content, ("start", "end")):
            if event == "start" and element.tag == f"{_TABLE}table":
                row, name = 0, element.get(f"{_TABLE}name")
            elif event == "end" and element.tag == f"{_TABLE}table-row":
                column = 0
                for cell in element if name == sheet else ():
                    height, width = number(cell, "rows-spanned"), number(cell, "columns-spanned")
                    if height * width > 1:
                        yield (row, column), (row + height - 1, column + width - 1)
                    column += number(cell, "columns-repeated")
                row += number(element, "rows-repeated")
                element.clear()
