"""What the name of a column says about its role."""

import re

from graphsom.data.table import ROW_NAMES


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_LABELS = _words("label labels class target category cluster")
_LABELS_IF_WHOLE = _words("species variety cultivar diagnosis outcome digit word phone")
_IDS = _words("id uuid guid idx zip zipcode postcode fips")
_WHOLE_IDS = _words("index # rowid rownames subject speaker participant patient user")
_COUNTERS = _words("frame segment step timestep take repetition iteration epoch counter fold")
_DATES = _words("date datetime timestamp")
_CALENDAR = _words("year month day week weekday")
_TIMES = _words("time t ts seconds sec hour minute")
_VAGUE = _words("code type group number no nr key class category cluster")
_SEQUENCES = _words(
    "sequence seq utterance recording trajectory track series session trial run episode trip "
    "sentence"
)


def role_by_name(name: str, is_whole: bool) -> str | None:
    """Why a column of this name is no measurement, if the name leaves no doubt.

    "index" is an id and "refractive index" is not, so most words count only when they are the
    whole name, or when the column holds whole numbers or text.
    """
    words = words_of(name)
    alone, last = "".join(words), words[-1]
    if name == ROW_NAMES or re.fullmatch(r"unnamed\d+|level\d|indexlevel\d", alone):
        return "id"
    if alone in _LABELS or last == "label":
        return "label"
    if last in _DATES and words[-2:] != ["to", "date"]:
        return "date"
    if not is_whole:
        return None
    if last in _IDS or words[0] == "id" or alone in _WHOLE_IDS or alone in _SEQUENCES:
        return "id"
    if alone in _LABELS_IF_WHOLE:
        return "label"
    if _without_numbering(words) in _COUNTERS:
        return "counter"
    return "date" if alone in _CALENDAR else None


def names_an_id(name: str) -> bool:
    """Whether the name is one that the ids of rows often have."""
    words = words_of(name)
    return name == ROW_NAMES or words[-1] in ("id", "uuid", "guid", "name", "sample")


def names_a_sequence(name: str) -> bool:
    """Whether the name is one that the ids of sequences often have."""
    words = words_of(name)
    return _without_numbering(words) in _SEQUENCES or words[-1] == "id"


def names_a_time(name: str) -> bool:
    """Whether the name is one that the time of a row often has; "reaction time" is not."""
    words = words_of(name)
    units = ("s", "ms", "us", "ns", "sec", "seconds", "min")
    bare = "".join(words[:-1] if len(words) > 1 and words[-1] in units else words)
    return bare in _TIMES | _DATES


def names_an_order(name: str) -> bool:
    """Whether the name is one that the order of frames often has."""
    return names_a_time(name) or _without_numbering(words_of(name)) in ("frame", "step", "timestep")


def is_vague(name: str) -> bool:
    """Whether whole numbers under this name are as likely codes as measurements."""
    return words_of(name)[-1] in _VAGUE


def words_of(name: str) -> list[str]:
    """The words of a name in lower case, whether spaces, marks or capitals part them."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name)
    return re.findall(r"[^\W_]+", spaced.lower()) or [name.strip()]


def _without_numbering(words: list[str]) -> str:
    numbered = len(words) > 1 and words[-1] in ("index", "idx", "number", "num", "no", "nr", "id")
    return "".join(words[:-1] if numbered else words)
