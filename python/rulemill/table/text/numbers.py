"""The spellings of numbers."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

PLAIN = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
MARKS = (".", ",")

_SPACE = r" \x{a0}\x{202f}\x{2009}"
_GROUPING = rf"{_SPACE}'\x{{2019}}"
_CURRENCY = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|Rs\.?|kr\.?"
# Other letters make an identifier, as in 860xx or 12A, unless they are a word of their own.
_UNIT = rf"°[CF]?|[kKM]|bn|[mk]?g|lbs?|[mck]?m|ml|m?s|min|h|yrs?|[{_SPACE}][a-z][a-z/]{{1,11}}"
_NO_MARK = rf"[^(){_GROUPING}\x{{2212}}]"
NUMBER = (
    rf"^(?P<before>[-+(]?)(?:(?P<prefix>{_CURRENCY})[{_SPACE}]*(?P<sign>[-+(]?))?"
    rf"(?P<digits>[.,]?\d(?:[\d.,{_GROUPING}]*\d)?\.?(?:[eE][-+]?\d+)?|(?i:inf|infinity))"
    rf"(?:[{_SPACE}]*?(?:(?P<suffix>%|{_CURRENCY})|(?P<unit>{_UNIT})))?(?P<after>[-)]?)$"
)
"""A number with its sign, which may be an accountant's, and its currency, percent sign or unit."""


def cast(plain: pa.Array) -> pa.Array | None:
    """Return numbers as Arrow spells them as integers or floats, or None if a cell is not one."""
    with suppress(pa.ArrowInvalid):
        numbers = plain.cast(pa.float64())
        with suppress(pa.ArrowInvalid):
            plain[:16].cast(pa.int64())  # A cast that fails is slow, so try a few cells first.
            return plain.cast(pa.int64())
        return numbers
    return None


def split(text: pa.Array) -> pa.StructArray:
    """Return the parts that `NUMBER` names, or null for a cell that is no number."""
    return pc.extract_regex(pc.replace_substring(text, "\N{MINUS SIGN}", "-"), NUMBER)


def units(parts: pa.StructArray) -> set[str]:
    """Return what numbers are counted in. A bare one is in the others' currency, or is zero."""
    symbols, found = ("prefix", "suffix", "unit"), set()
    joined = pc.binary_join_element_wise(*(pc.struct_field(parts, key) for key in symbols), "")
    is_zero = pc.match_substring_regex(pc.struct_field(parts, "digits"), r"^[0.,]+$")
    for unit in pc.unique(joined.filter(pc.invert(is_zero))).to_pylist():
        found.add(unit.strip().removesuffix("s") or unit.strip())
    return found if "%" in found else found - {""}


def marks(text: pa.Array) -> tuple[str, ...]:
    """Return the currencies, units, brackets and separators of thousands among some numbers."""
    parts = split(text)
    symbols = [pc.struct_field(parts, key) for key in ("prefix", "suffix", "unit")]
    found = {
        symbol.strip() for cells in symbols for symbol in pc.unique(cells.drop_null()).to_pylist()
    }
    others = pc.unique(pc.replace_substring_regex(text.drop_null(), _NO_MARK, "")).to_pylist()
    return tuple(sorted(found.union(*others) - {""}))


def parse(text: pa.Array, mark: str) -> pa.Array | None:
    """Return the numbers that text spells with a decimal `mark`, or None if a cell is not one."""
    parts = split(text)
    if parts.null_count > text.null_count or len(units(parts)) > 1:
        return None
    digits = pc.struct_field(parts, "digits")
    separator = f"[{'.' if mark == ',' else ','}{_GROUPING}]"
    grouped = rf"^[1-9]\d{{0,2}}(({separator}\d{{3}})*|(,\d\d)*){separator}\d{{3}}([{mark}]\d*)?$"
    ungrouped = pc.replace_substring_regex(digits, separator, "")
    digits = pc.if_else(pc.match_substring_regex(digits, grouped), ungrouped, digits)
    if mark == ",":
        # A point that is left is not a thousands separator, and must not pass as a decimal mark.
        digits = pc.replace_substring(pc.replace_substring(digits, ".", "point"), ",", ".")
    signs = (pc.struct_field(parts, key) for key in ("before", "sign", "after"))
    sign = pc.replace_substring_regex(pc.binary_join_element_wise(*signs, ""), r"^\(\)$", "-")
    return cast(pc.binary_join_element_wise(sign, digits, ""))
