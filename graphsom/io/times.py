"""The order of frames: parse dates and times, and tell when sorting by them would be wrong."""

import re
import warnings
from contextlib import suppress
from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from graphsom.data.dataset import Place
from graphsom.data.schema import is_called
from graphsom.errors import InputError
from graphsom.io.numbers import as_numbers, is_number_like
from graphsom.io.table import refuse_empty_cells

_HOUR = np.timedelta64(1, "h")
# Fewer steps than this are even by chance.
_ENOUGH_STEPS = 20
_CLOCK = (
    r"(?i)^(?P<date>(?:.*\d[ T_]|.*, ?)?) *(?P<h>\d+)[:.](?P<m>\d\d)"
    r"(?:[:.](?P<s>\d\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:[A-Z]{1,4})? ?(?:(?P<zone_h>[+-]\d\d):?(?P<zone_m>\d\d)?)?$"
)
_ZONE = r":\d\d(?:[.,]\d+)? ?(?:Z|UTC|GMT|(?:UTC|GMT)?([+-]\d\d):?(\d\d)?)$"
_BY_DIGITS = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_SHORT_YEAR = r"^(\d\d?[/.]\d\d?[/.]|\d\d?[- ][A-Za-z]{3,}[- ])(\d\d)$"
_NO_TIME = "is not a number or a time like 2024-01-31 23:59:00"
_UNITS = {
    "year|yr|yyyy": "Y",
    "month|mo|mon": "M",
    "day|dd|doy|jday|day of year|julian day": "D",
    "hour|hr|hh": "h",
    "minute|min|mn": "m",
    "second|sec|ss": "s",
}


def order_of(
    rows: pa.Table, place: Place, time_format: str | None = None, timed: bool = False
) -> np.ndarray:
    """Some columns as numbers, instants or durations, which sort as time does.

    Several columns add up to one instant. With ``timed``, numbers that can only be dates or Unix
    times are read as those.
    """
    for name in rows.column_names:
        refuse_empty_cells(rows[name], name, place)
    names = ", ".join(map(repr, rows.column_names))
    if time_format is not None and not pa.types.is_temporal(rows[0].type):
        return _in_format(rows, time_format, names, place)
    pieces = [_one_column(rows[name], name, place) for name in rows.column_names]
    if len(pieces) == 1:
        _refuse_unsortable_dates(pieces[0], timed, names, place)
        return _as_instants(pieces[0]) if timed else pieces[0]
    pieces = [*map(_as_part_of_time, pieces, rows.column_names)]
    # The instant comes first, and months before days, which NumPy cannot add them to.
    pieces.sort(key=lambda p: (p.dtype.kind != "M", np.datetime_data(p.dtype)[0] != "M"))
    if [piece.dtype.kind for piece in pieces] != ["M"] + ["m"] * (len(pieces) - 1):
        raise InputError(
            f"the columns {names} do not add up to a date and a time; "
            "give time_format= (--time-format)"
        )
    return np.asarray(sum(pieces[1:], pieces[0]), "M8[us]")


def zone_of(rows: pa.Table) -> str | None:
    """The offset from UTC with which a column of text gives its first time, if it has one."""
    found = rows[0].type == pa.string() and re.search(_ZONE, rows[0][0].as_py() or "")
    offset = found and f"{found[1] or '+00'}:{found[2] or '00'}"
    return "UTC" if offset == "+00:00" else offset or None


def _in_format(rows: pa.Table, time_format: str, names: str, place: Place) -> np.ndarray:
    """Times in the user's format; or in ISO 8601, as a workbook has them, if none is in that."""
    cells = [column.cast(pa.string()) for column in rows.columns]
    joined = pc.binary_join_element_wise(*cells, " ")
    text = joined.to_pandas()
    if rows.num_columns == 1 and pa.types.is_integer(rows[0].type):  # Leading zeros are lost.
        text = text.str.zfill(len(pd.Timestamp(0).strftime(time_format)))
    times = pd.to_datetime(text, format=time_format, utc=True, errors="coerce")
    if times.isna().all():
        with suppress(pa.ArrowInvalid):
            return np.asarray(joined.cast(pa.timestamp("us")).to_numpy())
    _refuse_any(times.isna(), f"does not fit {time_format!r}", text, names, place)
    return np.asarray(pa.array(times.dt.as_unit("us")))


def _refuse_unsortable_dates(numbers: np.ndarray, timed: bool, name: str, place: Place) -> None:
    """Digits such as 31012024 do not sort as dates, and 2401312359 is no Unix time."""
    if numbers.dtype.kind not in "iuf" or len(numbers) < 5 or not 10**6 <= numbers[0] < 10**10:
        return
    some = numbers[:1000].astype(np.int64)
    spellings = ["%y%m%d%H%M"] * timed if some[0] >= 10**8 else ["%d%m%Y", "%m%d%Y"]
    digits = np.strings.zfill(some.astype(str), 10 if some[0] >= 10**8 else 8)
    for spelling in spellings if _as_instants(some).dtype.kind != "M" or timed else ():
        times = pd.to_datetime(digits, format=spelling, errors="coerce")
        is_likely = times.notna().all() and 1950 <= times.min().year <= times.max().year < 2100
        # A counter may run through such numbers for a while, but it does not jump with the day.
        if is_likely and times.min().day_of_year != times.max().day_of_year:
            raise InputError(
                f"{place(0)}, column {name}: {digits[0]} may be a date; if so, give "
                f"time_format={spelling!r} (--time-format) or the like"
            )


def _one_column(column: pa.ChunkedArray, name: str, place: Place) -> np.ndarray:
    kind = column.type
    if kind == pa.string() and not is_number_like(column[0].as_py()):
        return _parsed(column, repr(name), place)
    if pa.types.is_integer(kind):
        return np.asarray(column.cast(pa.int64()).to_numpy())
    if pa.types.is_time(kind):
        return np.asarray(column.cast(pa.time64("ns")).cast(pa.int64()).to_numpy(), "m8[ns]")
    if pa.types.is_temporal(kind):
        return np.asarray(column.to_numpy())
    numbers = as_numbers(column, name, place)
    if len(odd := np.flatnonzero(~np.isfinite(numbers))):
        raise InputError(f"{place(int(odd[0]))}, column {name!r}: the order is {numbers[odd[0]]}")
    return numbers


def _as_instants(numbers: np.ndarray) -> np.ndarray:
    """Numbers such as 20240131 or 202401312359, and Unix times, as instants. Others stay."""
    if numbers.dtype.kind not in "iuf":
        return numbers
    if spelling := _BY_DIGITS.get(len(f"{numbers[0]:.0f}")):
        digits = numbers.astype(np.int64).astype(str)
        times = pd.to_datetime(digits, format=spelling, errors="coerce")
        if times.notna().all() and 1900 <= times[0].year < 2100:
            return np.asarray(times, "M8[us]")
    per_second = next((unit for unit in (1, 1e3, 1e6, 1e9) if 6e8 <= numbers[0] / unit < 4e9), None)
    return numbers if per_second is None else np.round(numbers / per_second * 1e6).astype("M8[us]")


def _as_part_of_time(values: np.ndarray, name: str) -> np.ndarray:
    """A year or a date as an instant, and a later part of a time as what it adds to that."""
    if (instants := _as_instants(values)).dtype.kind in "Mm":
        return instants
    unit = next((unit for words, unit in _UNITS.items() if is_called(words, name)), "")
    whole = values.astype(np.int64)
    if unit == "Y":
        return (whole - 1970).astype("M8[Y]")
    if unit in ("M", "D"):
        return (whole - 1).astype(f"m8[{unit}]")
    if unit in ("m", "s") or whole.max() <= 24:
        return np.round(values * {"s": 1e6, "m": 6e7}.get(unit, 36e8)).astype("m8[us]")
    hhmmss = whole * (100 if whole.max() <= 2400 else 1)
    return (hhmmss // 10_000 * 3600 + hhmmss // 100 % 100 * 60 + hhmmss % 100).astype("m8[s]")


def _parsed(column: pa.ChunkedArray, name: str, place: Place) -> np.ndarray:
    """Text as dates, times of day, or both. A time of day may be 24:00, or count more hours.

    pandas guesses the format of the date. It cannot guess that of many times of day, such as
    10:00 PM or 22.00.00, nor a year of two digits, so those are taken care of first.
    """
    with suppress(pa.ArrowInvalid):
        return np.asarray(column.cast(pa.timestamp("us")).to_numpy())
    text = column.to_pandas()
    dates, times = _dates_and_times(column, text)
    if dates.iloc[0] == "":
        _refuse_any(dates != "", _NO_TIME, text, name, place)
        return np.asarray(times, "m8[us]")
    codes, short = pd.factorize(dates)
    days = short.str.replace(_SHORT_YEAR, r"\g<1>20\2", regex=True)
    day_first = {False, not days[0][:4].isdigit()}
    with warnings.catch_warnings(action="ignore"):
        spellings = {guess_datetime_format(days[0], dayfirst=each) for each in day_first}
    spellings |= {each.replace("%B", "%b") for each in spellings if each}  # May is both.
    readings = [
        pd.to_datetime(days, format=each or "ISO8601", errors="coerce")[codes] + times
        for each in sorted(spellings, key=str)
    ]
    best, *others = sorted(readings, key=lambda reading: reading.isna().sum())
    _refuse_any(best.isna(), _NO_TIME, text, name, place)
    if (days != short).any():
        # 24/01/31 may well be in 2024, if the log is then shorter than with the year last.
        other = pd.to_datetime(short.str.replace(".", "/"), format="%y/%m/%d", errors="coerce")
        is_shorter = other.notna().all() and np.ptp(other).days + 1 < np.ptp(best).days
        _refuse_any(np.array([is_shorter]), "may have the year first", text, name, place)
    for other in (reading for reading in others if reading.notna().all()):
        _refuse_any(other != best, "may have the day or the month first", text, name, place)
    return np.asarray(pa.array(best.dt.as_unit("us")))


def _dates_and_times(column: pa.ChunkedArray, text: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The date in each cell, as text, and the time since its midnight in UTC."""
    clock = pa.Table.from_struct_array(pc.extract_regex(column, _CLOCK)).to_pandas()
    # 20.05.21 is a date, unless the hours pass what a day of the month can be.
    is_date = text.str.fullmatch(r"(0?[1-9]|[12]\d|3[01])\.(0[1-9]|1[0-2])\.\d\d").all()
    has_clock = clock.h.notna() & (not is_date)
    h, m, s, zone_h, zone_m = (
        clock[part].where(has_clock & (clock[part] != ""), "0").str.replace(",", ".").astype(float)
        for part in ("h", "m", "s", "zone_h", "zone_m")
    )
    half = clock.half.fillna("").str.lower()
    h = h.where(half == "", h % 12 + 12 * (half == "pm"))
    seconds = 3600 * (h - zone_h) + 60 * (m - np.copysign(zone_m, zone_h)) + s
    times = pd.to_timedelta(seconds * 1e6, "us").dt.round("us")
    return clock.date.str.strip(" T_,").where(has_clock, text), times


def _refuse_any(is_odd: np.ndarray, fault: str, text: pd.Series, name: str, place: Place) -> None:
    for row in np.flatnonzero(is_odd)[:1]:
        raise InputError(
            f"{place(int(row))}, column {name}: {text.iloc[row]!r} {fault}; "
            "give its time_format= (--time-format), such as '%d/%m/%Y %H:%M'"
        )


def is_log_order(times: np.ndarray, goes_on: np.ndarray) -> bool:
    """Whether times only rise, but for a few repeats and the hour that a clock is put back.

    ``goes_on`` says for each time but the first whether it is in the sequence of the last.
    """
    if (times := _as_instants(times)).dtype.kind not in "Mm":
        return False
    steps, zero = np.diff(times)[goes_on], np.timedelta64(0)
    back, rises = steps < zero, steps[steps > zero]
    if len(rises) <= np.count_nonzero(back) or 4 * np.count_nonzero(steps == zero) > len(times):
        return False
    usual, landings = np.median(rises), times[1:][goes_on][back]
    of_day = landings - landings.astype(f"{times.dtype.kind}8[D]")
    is_night = (of_day <= 3 * _HOUR) | (of_day >= 23 * _HOUR)
    is_usual = (steps[back] + _HOUR > zero) & (steps[back] + _HOUR <= 2 * usual)
    # Two rows that changed places also step back, but then no time repeats.
    is_twice = usual <= np.timedelta64(10, "m") or len(np.unique(times)) < len(times)
    return bool(not back.any() or (is_twice and (is_night & is_usual).all()))


def restart_of_clock(times: np.ndarray, in_order: np.ndarray, goes_on: np.ndarray) -> str | None:
    """If rows are in order although their clock falls back: why, and what to do about it."""
    if passes_midnight(times, goes_on):
        return (
            "the times of day pass midnight; name the date too, as in "
            "order=['date', 'time'] (--order date,time)"
        )
    if _has_twelve_hours(times, goes_on):
        return "it goes on from 12 to 1, like a clock without AM and PM; write it with 24 hours"
    if _starts_again(times, in_order, goes_on):
        return (
            "the order starts again, and sorting would mix its runs; name a column that tells them "
            "apart as sequence= (--sequence), or sort the table if they do belong together"
        )
    return None


def passes_midnight(times: np.ndarray, goes_on: np.ndarray) -> bool:
    """Whether times of day only rise, but for falling back by most of a day."""
    if times.dtype.kind in "iuf" and len(times) >= 10 and 1200 < times.max() <= 240000:
        # Digits such as 2359 or 235959.
        is_clock = times.min() >= 0 and (times % 100 < 60).all() and (times // 100 % 100 < 60).all()
        times = _as_part_of_time(times, "") if is_clock else times
    if times.dtype.kind != "m":
        return False
    falls = -np.diff(times)[goes_on]
    falls = falls[falls > np.timedelta64(0)]
    return bool(len(falls) and (falls > 12 * _HOUR).all() and times.max() <= 24 * _HOUR)


def _has_twelve_hours(times: np.ndarray, goes_on: np.ndarray) -> bool:
    """Whether a clock without AM and PM goes on from 12:59 to 1:00."""
    if times.dtype.kind not in "Mm":
        return False
    steps, zero = np.diff(times)[goes_on], np.timedelta64(0)
    falls, rises = steps[steps < zero], steps[steps > zero]
    of_day = times - times.astype(f"{times.dtype.kind}8[D]")
    if not 0 < 4 * len(falls) <= len(rises) or of_day.min() < _HOUR or of_day.max() >= 13 * _HOUR:
        return False
    onward = falls + 12 * _HOUR
    return bool(((onward > zero) & (onward <= 2 * np.median(rises))).any())


def _starts_again(times: np.ndarray, in_order: np.ndarray, goes_on: np.ndarray) -> bool:
    """Whether a clock without dates ticks evenly, and sorting would mix its runs and spoil that.

    Runs that only take turns, such as the even and the odd frames, are as even once sorted.
    """
    if _as_instants(times).dtype.kind == "M" or np.count_nonzero(goes_on) < _ENOUGH_STEPS:
        return False
    steps, sorted_steps = (np.diff(each)[goes_on].astype(np.float64) for each in (times, in_order))

    def is_even(steps: np.ndarray, tolerance: float) -> bool:
        return bool(np.isclose(steps, np.median(steps), rtol=tolerance, atol=0).mean() >= 0.9)

    short = 0.75 * np.median(steps)
    if short <= 0 or not is_even(steps, 0.25):
        return False
    n_squeezed = np.sum(sorted_steps < short) - np.sum((steps >= 0) & (steps < short))
    takes_turns = np.median(sorted_steps) < short and is_even(sorted_steps, 0.01)
    return bool(n_squeezed > 2 and not takes_turns)


def as_gap(max_gap: float | str | timedelta | np.timedelta64) -> float | str:
    """``max_gap`` as a positive number, or as a duration in text. JSON can hold either."""
    with suppress(TypeError, ValueError):
        if is_number_like(str(max_gap)):
            if (number := float(str(max_gap))) > 0:
                return number
        elif pd.Timedelta(max_gap) > pd.Timedelta(0):
            return str(pd.Timedelta(max_gap))
    raise InputError(
        f"max_gap must be a positive number or a duration like '5min', not {max_gap!r}"
    )


def exceeds(earlier: np.ndarray, later: np.ndarray, gap: float | str) -> np.ndarray:
    """Whether each step from one order value to another is longer than a gap from `as_gap`."""
    if earlier.dtype.kind in "Mm":
        if not isinstance(gap, str):
            raise InputError(f"the order is a time, so max_gap needs a unit, as in '{gap:g}s'")
        return np.asarray(later - earlier > pd.Timedelta(gap).to_timedelta64())
    if isinstance(gap, str):
        raise InputError("the order is a plain number, so max_gap must be one, in the same unit")
    # In floating point, 0.4 - 0.3 exceeds 0.1.
    rounding = np.spacing(np.maximum(abs(earlier), abs(later))) if later.dtype.kind == "f" else 0
    return np.asarray(later - earlier > gap + 2 * rounding)
