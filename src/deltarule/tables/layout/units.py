"""The words of a row of units, such as a logger or a laboratory writes below the names."""

import re
import unicodedata

_SYMBOL = (
    r"[GMkKhdcmµμunp]?(?:m|g|s|[lL]|M|N|J|W|Wh|V|VA|A|Ah|Pa|Hz|S|T|Ω|[oO]hm|mol|bar|cal|eq|Eq)"
    r"|[kKMGT]B|K|C|F|h|t|d|y"
)
_WORD = (
    r"sec|second|min|minute|hr|hour|day|wk|week|mo|month|yr|year|deg ?[cf]?|degree|celsius|rad|rpm"
    r"|bpm|pp[mbt]|psi|atm|mmhg|db|lu?x|ntu|iu|ph|hp|cc|ha|in|inch|inches|ft|feet|yd|mi|mile|mph"
    r"|kph|kmh|mpg|knot|kt|lb|oz|gal|ton|tonne|acre|sq|(?:kilo|centi|milli)?(?:gram|met(?:er|re))"
    r"|lit(?:er|re)|kg|km|kwh?|percent|pct|count|pc|piece|unit|person|people|point|per|thousand"
    r"|million|usd|eur|euro|gbp|chf|jpy|krw|inr|dollar|y{2,4}|mm|dd|hh|ss|utc"
    r"|unitless|dimensionless|volt|amp|ampere|watt|kelvin|fahrenheit|pound|ounce|grad|stück|sek"
)
_TOKEN = re.compile(rf"{_SYMBOL}|(?i:(?:{_WORD})s?)|[원명개円元]")
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")


def is_unit(cell: str) -> bool:
    """Such as kg, m/s², %, °C, "per year", or anything in brackets."""
    cell = unicodedata.normalize("NFKC", cell).strip()
    if re.match(r"[<>≤≥~]? ?[-+$€£]?[\d.,]+(?![/^\d])", cell):  # A measurement: 5 kg, but not 1/s.
        return False
    if _BRACKETED.fullmatch(cell) or re.search(r"[%‰°$€£¥₹₩]", cell):
        return len(cell) <= 20
    words = re.findall(r"[^\W\d_]+", cell)
    return bool(words and all(map(_TOKEN.fullmatch, words)))
