"""What was set aside or repaired while a market was read, gathered into a few sentences."""

from dataclasses import dataclass, field

from gap_core.ingest.kinds import FREE_TEXT, ROW_ID, Typed
from gap_core.io.text import listed


@dataclass
class Notes:
    set_aside: dict[tuple[str, str], list[str]] = field(default_factory=dict)  # by table and reason
    leaks: dict[str, str] = field(default_factory=dict)  # the evidence, by column
    suspects: list[str] = field(default_factory=list)
    zero_is_unknown: list[str] = field(default_factory=list)
    _dates: list[str] = field(default_factory=list)
    _other: list[str] = field(default_factory=list)

    def add(self, *sentences: str) -> None:
        self._other += sentences

    def admit(self, typed: Typed, table: str) -> bool:
        """Whether a typed column becomes an attribute. If not, the reason is noted."""
        if typed.set_aside:
            self.set_aside.setdefault((table, typed.set_aside), []).append(typed.attribute.name)
        elif typed.from_dates:
            self._dates.append(typed.attribute.name)
        return not typed.set_aside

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
            cure = " To use one, give it a type under [types]." if reason in (ROW_ID, FREE_TEXT) else ""
            found.append(f"Set aside from the {table} as {reason}: {listed(names)}.{cure}")
        if self.zero_is_unknown:
            found.append(
                f"Zero was read as unknown in {listed(sorted(self.zero_is_unknown))}. "
                "Where it is a true value, give the column an empty list under [missing]."
            )
        if self._dates:
            found.append(f"Dates were read as years with a fraction in {listed(self._dates)}.")
        return found + self._other
