"""What was set aside or repaired while a market was read, gathered into a few sentences."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from gap_core.io.text import listed

# Why a column is no attribute.
ROW_ID, FREE_TEXT, CONSTANT, EMPTY = "ids", "free text", "constant", "empty"
PERSONAL, BOOKKEEPING = "personal details", "the survey's own records"
NUMBERING = "numbers of alternatives, tasks or versions"
_CURES = dict.fromkeys(
    [ROW_ID, FREE_TEXT, BOOKKEEPING, NUMBERING], " To use one, give it a type under [types]."
)
_CURES[PERSONAL] = " If one does not single out a buyer, name it under `keep`, not `ignore`."

# What was done to a column that is one. Each sentence names all the columns that it is true of.
DATES = "Dates were read as years with a fraction in {}."
UNITS = "Read as numbers with a unit: {}."
BOUNDS = "An open end was read as its number in {}."
SEVERAL = "Cells with several numbers, or with none, were read as unknown in {}."
SCALE = "Read as labels, since their scale has words as well as numbers: {}."
OPTIONS = "Lists of answers became a yes or no for each answer in {}."
ZERO = (
    "Zero was read as unknown in {}. Where it is a true value, give the column an empty list under [missing]."
)
Remark = tuple[str, str]  # one of those sentences, and a detail for this column


@dataclass
class Notes:
    set_aside: dict[tuple[str, str], list[str]] = field(default_factory=dict)  # by table and reason
    leaks: dict[str, str] = field(default_factory=dict)  # the evidence, by column
    suspects: list[str] = field(default_factory=list)
    _remarks: dict[str, dict[str, str]] = field(default_factory=dict)
    _other: list[str] = field(default_factory=list)

    def add(self, *sentences: str) -> None:
        self._other += sentences

    def leave_out(self, column: str, table: str, reason: str) -> None:
        self.set_aside.setdefault((table, reason), []).append(column)

    def readmit(self, column: str | None, reason: str) -> None:
        """Take back that a column was set aside, from whichever table."""
        self.set_aside = {
            key: kept
            for key, names in self.set_aside.items()
            if (kept := [name for name in names if (name, key[1]) != (column, reason)])
        }

    def remark(self, column: str, remarks: Iterable[Remark]) -> None:
        for sentence, detail in remarks:
            self._remarks.setdefault(sentence, {})[column] = detail

    def sentences(self) -> list[str]:
        found = []
        if self.leaks:
            named = "; ".join(f"'{name}' ({evidence})" for name, evidence in self.leaks.items())
            found.append(
                f"Left out for giving away the design that was bought: {named}. "
                "If one was known before the purchase, name it under `keep`."
            )
        if self.suspects:
            found.append(
                f"Kept, though closely tied to the design that was bought: {listed(self.suspects)}. "
                "If one follows from the purchase, name it under `ignore`."
            )
        for (table, reason), names in self.set_aside.items():
            found.append(
                f"Set aside from the {table} as {reason}: {listed(names, 20)}.{_CURES.get(reason, '')}"
            )
        for sentence, details in self._remarks.items():
            columns = [f"'{name}'" + (f" ({detail})" if detail else "") for name, detail in details.items()]
            found.append(sentence.format(", ".join(columns)))
        return found + self._other
