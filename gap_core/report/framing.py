"""What a study's shares are measured against, and so what its page may call things."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from gap_core.io.text import counted


@dataclass(frozen=True)
class Framing:
    rivals: str  # "purchases", "designs", "panel" or "shown"
    designs: int
    can_buy_nothing: bool

    @classmethod
    def of(cls, data: Mapping[str, Any]) -> Self:
        rivals = data["tasks"]["rivals"] if data.get("tasks") else "purchases"
        return cls(rivals, data["designs"], bool(data.get("outside_share")))

    @property
    def has_sales(self) -> bool:
        return self.rivals == "purchases"

    @property
    def has_products(self) -> bool:
        """The profiles that a survey showed are on sale nowhere, so nothing can be a gap among them."""
        return self.rivals != "shown"

    @property
    def noun(self) -> str:
        return "gap" if self.has_products else "concept"

    @property
    def against(self) -> str:
        designs = counted(self.designs, "design")
        rivals = {
            "purchases": f"today's {designs}, at their shares of the purchases",
            "designs": f"today's {designs}, whose own shares also come from the tasks",
            "panel": f"the panel's {designs}, at their usual prices",
            "shown": "the designs shown in a typical task",
        }[self.rivals]
        return rivals + ", and against buying nothing" * self.can_buy_nothing
