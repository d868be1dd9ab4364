"""Which lines are reported: patterns, named regions and numeric limits, and their TOML file."""

import math
import re
import tomllib
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from spotter.config import Region, RegionLike, Regions
from spotter.errors import UsageError
from spotter.output.destination import PathLike

PatternLike = str | re.Pattern[str]
NamedRegions = Mapping[str, RegionLike | Mapping[str, Any]] | Regions

_NUMBER_TYPES = int, float
_SETTING_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "box": ((str, list, tuple), '"X,Y,WIDTH,HEIGHT"'),
    "pattern": ((str, re.Pattern), "a regular expression"),
    "characters": ((str,), 'a string, such as "0123456789"'),
    "min": (_NUMBER_TYPES, "a number"),
    "max": (_NUMBER_TYPES, "a number"),
    "outside": ((bool,), "true or false"),
    "decimal": ((str,), '"." or ","'),
}
# A sign, then digit groups of three with one separator, or plain digits; then a fraction.
_NUMBER_PATTERNS = {
    decimal: re.compile(
        rf"(?P<sign>(?<!\w)[-\u2212\u2013] ?)?(?:(?<!\w)(?=[.,]\d)|"
        rf"(?P<whole>[1-9]\d{{0,2}}(?P<separator>[{grouping}' ])\d{{3}}(?:(?P=separator)\d{{3}})*"
        rf"(?!\d)|\d+))(?:[.,](?P<fraction>\d+))?"
    )
    for decimal, grouping in (".,", ",.")
}


def parse_number(text: str, decimal: str = ".") -> float | None:
    """Return the first number in `text`. `decimal` decides only cases such as "1,234"."""
    if not (match := _NUMBER_PATTERNS[decimal].search(text)):
        return None
    whole = re.sub(r"\D", "", match["whole"] or "0")
    return float(f"{'-' if match['sign'] else ''}{whole}.{match['fraction'] or 0}")


@dataclass(frozen=True)
class Rule:
    """The conditions for reporting a line in one region, or in the whole frame."""

    name: str | None = None
    box: RegionLike | None = None
    match: tuple[re.Pattern[str], ...] = ()  # A line must contain one of these, and `pattern`.
    pattern: re.Pattern[str] | None = None
    characters: str | None = None
    min: float | None = None
    max: float | None = None
    outside: bool = False
    decimal: str = "."

    def accepts_text(self, text: str) -> bool:
        if self.match and not any(pattern.search(text) for pattern in self.match):
            return False
        if self.pattern:
            if not (match := self.pattern.search(text)):
                return False
            text = next(filter(None, match.groups()), match[0])
        if self.min is None and self.max is None:
            return True
        if (value := parse_number(text, self.decimal)) is None:
            return False
        is_below = self.min is not None and value < self.min
        is_above = self.max is not None and value > self.max
        return (is_below or is_above) == self.outside


def create_rules(
    match: PatternLike | Sequence[PatternLike], region: NamedRegions, config: PathLike | None
) -> list[Rule]:
    """Return a rule for each region of `config` and `region`, or one for the whole frame."""
    patterns = [match] if isinstance(match, str | re.Pattern) else match
    compiled = tuple(_compile_pattern("match", pattern) for pattern in patterns)
    rules = [] if config is None else _load_rules(Path(config))
    rules += [_create_rule(name, settings) for name, settings in _name_regions(region)]
    names = [rule.name for rule in rules]
    if duplicate := next((name for name in names if names.count(name) > 1), None):
        raise UsageError(f"region {duplicate!r} is defined twice: expected distinct names")
    return [replace(rule, match=compiled) for rule in rules or [Rule()]]


def _compile_pattern(parameter: str, pattern: PatternLike) -> re.Pattern[str]:
    try:
        is_string = isinstance(pattern, str)
        return re.compile(unicodedata.normalize("NFC", str(pattern)) if is_string else pattern)
    except (re.PatternError, TypeError, OverflowError) as error:
        raise UsageError(
            f"{parameter}={pattern!r}: expected a regular expression: {error}"
        ) from None


def _name_regions(region: NamedRegions) -> list[tuple[str, Any]]:
    """Return (name, box or settings) pairs. A box without a name is named by its coordinates."""
    if region is None or isinstance(region, Mapping):
        return list((region or {}).items())
    is_list = not isinstance(region, str) and all(
        "," in item or "=" in item if isinstance(item, str) else isinstance(item, Sequence)
        for item in region
    )
    items: Sequence[Any] = region if is_list else [region]
    texts = (item if isinstance(item, str) else ",".join(map(str, item)) for item in items)
    parts = (text.rpartition("=") for text in texts)
    return [(name.strip() if separator else box, box) for name, separator, box in parts]


def _create_rule(name: str, settings: Any) -> Rule:
    try:
        if not isinstance(name, str) or not name:
            raise UsageError("expected a name, as in speed=10,20,200,60")
        values = dict(settings) if isinstance(settings, Mapping) else {"box": settings}
        _check_settings(values)
        if "pattern" in values:
            values["pattern"] = _compile_pattern("pattern", values["pattern"])
    except UsageError as error:
        raise UsageError(f"region {name!r}: {error}") from None
    return Rule(name, **values)


def _check_settings(settings: Mapping[str, Any]) -> None:
    for key, value in settings.items():
        if key not in _SETTING_TYPES:
            raise UsageError(f"unknown key {key!r}: expected one of {', '.join(_SETTING_TYPES)}")
        types, expected = _SETTING_TYPES[key]
        if (
            not isinstance(value, types)
            or (types is _NUMBER_TYPES and (value is True or value is False or value != value))
            or (key == "decimal" and value not in _NUMBER_PATTERNS)
            or (key == "characters" and not str(value).strip())
        ):
            raise UsageError(f"{key}={value!r}: expected {expected}")
    if "box" not in settings:
        raise UsageError('expected box = "X,Y,WIDTH,HEIGHT"')
    Region.parse(settings["box"])
    if settings.get("min", -math.inf) > settings.get("max", math.inf):
        raise UsageError(f"min={settings['min']}: expected at most max={settings['max']}")
    if settings.get("outside") and not settings.keys() & {"min", "max"}:
        raise UsageError("outside=true requires min or max")


def _load_rules(path: Path) -> list[Rule]:
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
        regions = document.pop("regions", None)
        if document:
            raise UsageError(f"unknown key {next(iter(document))!r}: expected [regions.NAME]")
        if not (regions and isinstance(regions, dict)):
            raise UsageError("expected at least one [regions.NAME] table")
        return [_create_rule(name, settings) for name, settings in regions.items()]
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path}: expected a TOML file in UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        hint = "; write patterns in single quotes" if "\\" in error.msg else ""
        raise UsageError(f"{path}: invalid TOML: {error}{hint}") from None
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
