"""Which of a folder's files are parts of its table."""

import logging
import re
from pathlib import Path

from deltarule.files import PathLike
from deltarule.notes import quote
from deltarule.tables.formats.arrays import standard_labels

# Files that surely hold no rows: hidden ones, locks, markers, checksums and the like.
_NO_ROWS = re.compile(
    r"(\.|~\$).*|_[^.]*|thumbs\.db|desktop\.ini"
    r"|(readme([-_]\w+)?|licen[cs]e|copying|(md5|sha\d+|check)sums?)(\.(txt|md|rst))?"
    r"|.*\.(crc|md5|sha\d*|sha\d+sum|md5sum|sig|asc|lock|lck|safetensors)",
    re.IGNORECASE,
)
# Files that are no parts either, but of which the user should hear: copies, documents and code.
_OTHER = re.compile(
    r"_.*|.*~"
    r"|(notes?|changelog|manifest|meta(data)?|schema|state|requirements|(data(set)?[-_]?)?"
    r"(info|description|package))(\.(txt|json))?"
    r"|.*\.(bak|old|orig|te?mp|crdownload|log|md|rst|names|pdf|docx?|pptx?|html?|xml"
    r"|png|jpe?g|gif|svg|ya?ml|toml|ini|cfg|py|pyc|ipynb|r|sh|sql|h|onnx|pkl|joblib|db)",
    re.IGNORECASE,
)


def part_files(path: PathLike) -> list[Path]:
    """In order, with part.9 before part.10. A file is a folder of one part.

    A part may have any ending, or none, since its format is known by its content.
    """
    path = Path(path).absolute()  # Workers have their own current folder.
    if not path.is_dir():
        return [path]
    entries = [entry for entry in path.iterdir() if not _NO_ROWS.fullmatch(entry.name)]
    if inner := next((e for e in entries if e.is_dir() and any(map(_is_part, e.rglob("*")))), None):
        raise ValueError(f"There are parts in {inner}. Put them all in one folder, or name that.")
    files = set(filter(_is_part, entries)) - set(map(standard_labels, entries))
    if not files:
        raise ValueError(f"The folder {path} has no tables. Name a file instead.")
    if others := sorted(e.name for e in entries if e.is_file() and _OTHER.fullmatch(e.name)):
        listed = ", ".join(map(quote, others[:10])) + (", ..." if len(others) > 10 else "")
        logging.getLogger("deltarule").warning("Not taken for parts of %s: %s.", path.name, listed)
    return sorted(files, key=lambda f: (re.sub(r"\d+", lambda n: n[0].zfill(20), f.name), f.name))


def _is_part(path: Path) -> bool:
    if not path.is_file() or _NO_ROWS.fullmatch(path.name) or _OTHER.fullmatch(path.name):
        return False
    with path.open("rb") as file:  # A model may be saved beside its data, under any name.
        return file.read(10)[4:] != b'\0\0\0\0{"'
