"""Look up public holidays and make-up workdays in the `holidays` library, which is imported only when asked."""

from dataclasses import dataclass
from datetime import date
from functools import cache, lru_cache

from core.phrases import UserError, phrase


@dataclass(frozen=True)
class HolidayYear:
    names: dict[date, str]
    make_up_workdays: frozenset[date]
    # False if the library only works the year out by rule, where the real dates are announced year by year.
    is_known: bool


@cache
def countries() -> dict[str, str]:
    """Map the two-letter code of each country or region to its name in English."""
    from holidays.registry import COUNTRIES

    return {code: module.replace("_", " ").title() for module, (_name, code, *_aliases) in COUNTRIES.items()}


def country_code(text: str) -> str:
    """Return the code of a country given by its code or its English name, and nothing for nothing."""
    wanted = text.strip().casefold()
    for code, name in countries().items() if wanted else [("", "")]:
        if wanted in (code.casefold(), name.casefold()):
            return code
    raise UserError(phrase("No public holidays are known for “%(text)s”. Give a code such as CN.", text=text[:60]))


@lru_cache(maxsize=64)
def of_year(country: str, year: int, language: str = "en_US") -> HolidayYear:
    import holidays

    # The next year's arrangement can make a workday of a weekend in this December.
    found = holidays.country_holidays(country, years=[year, year + 1], language=language)
    names = {day: name for day, name in found.items() if day.year == year}
    # A government that swaps workdays announces them each year, and the library lists the years that it has.
    arranged = getattr(found, "special_public_holidays", {}) if found.has_substituted_holidays else {}
    is_estimated = any("estimated" in name for name in names.values())
    is_known = bool(names) and not is_estimated and year <= max(arranged, default=year)
    return HolidayYear(names, frozenset(day for day in found.weekend_workdays if day.year == year), is_known)
