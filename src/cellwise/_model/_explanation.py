"""What `cellwise.explain` returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Explanation:
    """How a call would run. `details` is for reading, and its wording may change."""

    backend: str
    reason: str
    copies: int
    details: str = ""

    def __str__(self) -> str:
        lines = [
            self.details,
            f"backend: {self.backend} ({self.reason})",
            f"input copies: {self.copies}",
        ]
        return "\n".join(filter(None, lines))
