"""A user's text, made safe to show."""

import unicodedata


def printable(text: object) -> str:
    """One line, with anything that could steer a terminal written as an escape."""
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cf", "Cs", "Zl", "Zp") else c
        for c in str(text)
    )
