"""A Cypher query as tokens, with as much of its structure as the checks need."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from graphsom_storage.errors import StoreError
from graphsom_storage.parameters import plain

_TOKEN = re.compile(
    r"""
      (?P<space>   \s+ )
    | (?P<comment> //[^\r\n]* | /\*.*?\*/ )
    | (?P<string>  '(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*" )
    | (?P<quoted>  (?:`[^`]*`)+ )
    | (?P<number>  [0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)? )
    | (?P<word>    [^\W\d]\w* )
    | (?P<parameter> \$\w+ )
    | (?P<sign>    /(?!\*) | \.\. | :: | <> | [<>!]= | =~ | [-+*%^=<>!&|.,:;()\[\]{}] )
    """,
    re.VERBOSE | re.DOTALL,
)
OPERATORS = (*"+-*/%^.[", "IS")
COMPARISONS = ("=", "<>", "!=", "<", ">", "<=", ">=", "IN")
_KEYWORDS = (
    "MATCH OPTIONAL WITH UNWIND LET RETURN CALL YIELD UNION WHERE ORDER SKIP OFFSET LIMIT".split()
)
_AGGREGATES = "COUNT SUM AVG MIN MAX COLLECT STDEV STDEVP PERCENTILECONT PERCENTILEDISC".split()
# After one of these, a keyword is only a name, or the end of STARTS WITH.
_BEFORE_AN_OPERAND = {
    *COMPARISONS,
    *". , : ( [ + - / AS AND OR XOR NOT WHEN THEN ELSE DISTINCT STARTS ENDS".split(),
    *"WITH UNWIND RETURN WHERE BY".split(),
}


class Token(NamedTuple):
    """A word, literal or sign. ``parent`` is the index of the bracket around it, or -1."""

    kind: str
    text: str
    start: int
    parent: int

    @property
    def name(self) -> str:
        """The identifier that the token spells, if it is one."""
        if self.kind == "quoted":
            return self.text[1:-1].replace("``", "`")
        return self.text if self.kind == "word" else ""


class Query:
    """A statement without its comments, and the parameters that it uses.

    Attributes
    ----------
    closing
        For the index of each opening bracket, the index of the token that closes it.
    clauses
        For the index of each keyword such as ``WITH`` or ``LIMIT``, the index after its clause.
    """

    def __init__(self, cypher: str, parameters: Mapping[str, object]) -> None:
        self.text, self.tokens, self.closing = _tokenize(cypher)
        self._words = [token.text.upper() for token in self.tokens]
        used = {token.text[1:] for token in self.tokens if token.kind == "parameter"}
        if missing := sorted(used - set(parameters)):
            raise StoreError(f"the query uses ${missing[0]}, but no such parameter was given")
        self.parameters = {key: plain(parameters[key], key) for key in used}
        self.clauses: dict[int, int] = {}
        latest: dict[int, int] = {}
        for index in self.find(*_KEYWORDS):
            if self.at(index - 1) not in _BEFORE_AN_OPERAND and self.at(index + 1) != ":":
                parent = self.tokens[index].parent
                if parent in latest:
                    self.clauses[latest[parent]] = index
                self.clauses[index] = self.closing.get(parent, len(self.tokens))
                latest[parent] = index

    def __getitem__(self, index: int) -> Token:
        """A token, or an empty one beyond either end."""
        return self.tokens[index] if 0 <= index < len(self.tokens) else Token("", "", -1, -1)

    def at(self, index: int) -> str:
        """The text of a token in upper case."""
        return self._words[index] if 0 <= index < len(self._words) else ""

    def find(self, *texts: str) -> list[int]:
        """The indices of these signs and words, in any letter case."""
        return [index for index, word in enumerate(self._words) if word in texts]

    def is_edge(self, index: int) -> bool:
        """Whether a token opens the brackets of an edge, as in ``(a)-[e]->(b)``."""
        return "".join(map(self.at, range(index - 2, index + 1))) in (")-[", "<-[")

    def hops(self) -> Iterator[tuple[int, int, int, str]]:
        """The brackets of each ``(a)-[e]->(b)``, with -1 for no ``[e]``, and its arrowheads."""
        for left in self.find("("):
            after = self.closing[left] + 1
            dash = after + (self.at(after) == "<")
            edge = dash + 1 if self.at(dash + 1) == "[" else -1
            end = self.closing.get(edge, dash) + 1
            right = end + 1 + (self.at(end + 1) == ">")
            if self.at(dash) + self.at(end) + self.at(right) == "--(":
                yield left, edge, right, "<" * (dash > after) + ">" * (right > end + 1)

    def within(self, bracket: int, text: str) -> list[int]:
        """Where a sign or word stands directly in a bracket. Nothing is in the bracket -1."""
        return [index for index in self.find(text) if self[index].parent == bracket >= 0]

    def keywords(self, *words: str, outermost: bool = False) -> list[int]:
        """Where the clauses with these keywords start, at any depth or outside all brackets."""
        found = [index for index in self.clauses if self.at(index) in words]
        return [index for index in found if not outermost or self[index].parent < 0]

    def where(self, clause: int) -> range:
        """The tokens of the condition that follows a clause, or ``range(0)``."""
        end = self.clauses[clause]
        return range(end + 1, self.clauses[end]) if end in self.keywords("WHERE") else range(0)

    def variables(self, match: int) -> list[int]:
        """Where the vertices and edges of a ``MATCH`` clause are named."""
        brackets = [n for n in range(match, self.clauses[match]) if self.at(n) in ("(", "[")]
        own = [n + 1 for n in brackets if self.at(self[n].parent) != "{" or self[n].parent < match]
        return [n for n in own if self[n].name and self.at(n + 1) in (*":)]{*", "WHERE")]

    def items(self, clause: int) -> Iterator[tuple[int, int]]:
        """The first and last token of each item of a ``RETURN``, ``WITH`` or ``ORDER BY``."""
        first, end = clause + 1 + (self.at(clause + 1) in ("DISTINCT", "BY")), self.clauses[clause]
        cases = 0
        for index in range(first, end + 1):
            cases = max(0, cases + (self.at(index) == "CASE") - (self.at(index) == "END"))
            is_own = self[index].parent == self[clause].parent and not cases
            if index == end or (self.at(index) == "," and is_own):
                if self.at(first) != "*":
                    yield first, index - 1
                first = index + 1

    def aggregates(self, first: int, last: int) -> list[range]:
        """The calls of aggregates in an expression, but for those of its subqueries."""
        starts = (n for n in self.keywords("RETURN", "WITH", "ORDER") if n > first)
        inner = [range(start, self.clauses[start]) for start in starts]
        calls = [n for n in self.find(*_AGGREGATES) if first <= n < last and self.at(n + 1) == "("]
        return [range(n, self.closing[n + 1] + 1) for n in calls if not any(n in s for s in inner)]

    def local_names(self, span: range) -> set[str]:
        """The variables of the patterns, comprehensions and ``reduce`` calls among some tokens."""
        opens = [n for n in span if self.at(n - 1) in ("(", "[", ",")]
        return {self[n].name for n in opens if self.at(n + 1) in ("IN", "=", *":)]{*", "WHERE")}

    def has_star(self, clause: int) -> bool:
        """Whether a ``RETURN`` or ``WITH`` keeps every variable."""
        return self.at(clause + 1 + (self.at(clause + 1) == "DISTINCT")) == "*"

    def scope(self, index: int) -> dict[str, bool]:
        """The variables that are bound before a token, and whether each may be null."""
        found: dict[str, bool] = {}
        for start, end in self.clauses.items():
            word, span = self.at(start), range(start, end)
            if not start < index < self.closing.get(self[start].parent, index + 1):
                continue
            if word == "UNION" or (word == "CALL" and index < end):
                header = range(start, self.closing[start + 1] if self.at(start + 1) == "(" else 0)
                taken = [self[n].text for n in header]
                found = {name: found[name] for name in found if name in taken or "*" in taken}
            elif index < end:
                continue
            elif word in ("MATCH", "LET"):
                named = [*self.variables(start), *(n - 1 for n in span if self.at(n) == "=")]
                found = {self[n].name: self.at(start - 1) == "OPTIONAL" for n in named} | found
            elif word in ("WITH", "UNWIND", "YIELD", "CALL"):
                inner = [
                    n
                    for n in self.keywords("RETURN")
                    if n in span and self[self[n].parent].parent == self[start].parent
                ]
                lists = inner if word == "CALL" else [start]
                items = [item for each in lists for item in self.items(each)]
                new = {self.alias(a, b): a != b or found.get(self[a].name, True) for a, b in items}
                found = new if word == "WITH" and not self.has_star(start) else found | new
        return found

    def alias(self, first: int, last: int) -> str:
        """The name that such an expression gets with ``AS``, or keeps if it is a variable."""
        is_named = first == last or self.at(last - 1) == "AS"
        return (
            self[last].name if is_named and self.at(last) not in ("NULL", "TRUE", "FALSE") else ""
        )

    def written(self, first: int, last: int) -> str:
        """The text from one token to another, both included."""
        return self.text[self[first].start : self[last].start + len(self[last].text)]

    def headings(self) -> list[str]:
        """What the columns are called: their alias, or else their text. A ``*`` gives none."""
        return [
            self.alias(first, last) or self.written(first, last)
            for clause in self.keywords("RETURN", outermost=True)[: self.at(0) != "EXPLAIN"]
            for first, last in self.items(clause)
            if not self.has_star(clause)
        ]

    def edited(self, changes: Mapping[int, str]) -> str:
        """The text, with these texts in place of the tokens at these indices."""
        text = self.text
        for index in sorted(changes, reverse=True):
            token = self[index]
            text = text[: token.start] + changes[index] + text[token.start + len(token.text) :]
        return text


def quoted(identifier: str) -> str:
    """A name as Cypher that can only be read as that name."""
    return "`" + identifier.replace("`", "``") + "`"


def _tokenize(cypher: str) -> tuple[str, list[Token], dict[int, int]]:
    # Neo4j expands these before it parses, so that one could close a string.
    if re.search(r"\\u+[0-9a-f]{4}", cypher, re.IGNORECASE):
        raise StoreError(r"a query cannot hold \u escapes; write the character, or use a parameter")
    tokens: list[Token] = []
    pieces, closing, opened, start = [], {}, [-1], 0
    while start < len(cypher):
        match = _TOKEN.match(cypher, start)
        if match is None:
            raise StoreError(
                f"the query has an unclosed quote or comment, or a stray sign, at character "
                f"{start + 1}: {cypher[start : start + 20]!r}"
            )
        # Blanking comments leaves no room for an engine to end one elsewhere than we do.
        pieces.append(" " * len(match[0]) if match.lastgroup == "comment" else match[0])
        if len(opened) > 1 and tokens[opened[-1]].text + match[0] in ("()", "[]", "{}"):
            closing[opened.pop()] = len(tokens)
        if match.lastgroup not in ("space", "comment"):
            tokens.append(Token(str(match.lastgroup), match[0], start, opened[-1]))
        if match[0] in ("(", "[", "{"):
            opened.append(len(tokens) - 1)
        start = match.end()
    if len(opened) > 1:
        _, bracket, start, _ = tokens[opened[-1]]
        raise StoreError(f"syntax error: nothing closes the {bracket} at character {start + 1}")
    if tokens and tokens[-1].text == ";":
        return _tokenize("".join(pieces)[: tokens[-1].start])
    return "".join(pieces), tokens, closing
