"""What the names of a task table's columns, and the labels of its alternatives, suggest."""

import re
from collections.abc import Iterable

from gap_core.io.text import as_stored_number, fold, spoken, words

_ID = r"( ?(id|no|nr|num|number|index|code))?"
_ALTERNATIVE = "alt|alternative|concept|profile|option|card|choice|product|position|pos"
_PATTERNS = {
    "buyer": rf"(sys )?(respondent|resp|household|hh|buyer|customer|person|participant|subject|individual|panell?ist"
    rf"|shopper|user|consumer|case|response){_ID}|id|pid|uid|e ?mail( address)?",
    "task": rf"(choice |shopping )?(task|set|scenario|situation|trip|occasion|screen|question|ques|q|round|trial"
    rf"|observation|obs|visit|basket|chid){_ID}",
    "chosen": r"(is |was )?(chosen|choice|selected|selection|picked|pick|chose|bought|purchased|preferred)"
    rf"( ({_ALTERNATIVE}|brand|mode))?",
    "answer": r"response|answer|decision|res|y|mode|brand|purchase|buy",
    "position": rf"(?!choice$)({_ALTERNATIVE}|display order|slot){_ID}",
    "version": rf"(survey |design |questionnaire |cbc )?(version|block|questionnaire|survey|design){_ID}",
    "outcome": r"(.* )?(rank|ranking|ranked|rating|rated|score|preference|preferred|liking|chosen|choice|selected"
    r"|picked|bought|purchased|quantity|qty|units|spent|paid|best|utility|probability)( .*)?",
    "available": r"av|avail|available|availability|shown|offered|in stock",
}
_NUMBERED = re.compile(rf"(?:(?:{_ALTERNATIVE}) )?(\d+|[a-z])")
NOTHING_LABEL = re.compile(
    r"none( of (these|them|the above)| option)?|neither|nothing|no (choice|purchase|buy|product)|opt ?out"
    r"|outside( good| option)?|(i )?would(n t| not) (buy|choose).*"
)


def is_named(role: str, name: str) -> bool:
    return bool(re.fullmatch(_PATTERNS[role], spoken(name)))


def named(role: str, names: Iterable[str]) -> list[str]:
    return [name for name in names if is_named(role, name)]


def bare(label: str) -> str:
    """Return the key of an alternative's label. '2', 'B', 'alt2' and 'Option B' all give '2'."""
    key = as_stored_number(fold(label))
    if key.lstrip("-").isdecimal():
        return key
    key = " ".join(words(label)) or key
    if not (numbered := _NUMBERED.fullmatch(key)):
        return key
    return str(int(numbered[1]) if numbered[1].isdecimal() else ord(numbered[1]) - ord("a") + 1)
