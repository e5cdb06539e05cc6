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
        heading = f"{self.details}\n" if self.details else ""
        return f"{heading}backend: {self.backend} ({self.reason})\ninput copies: {self.copies}"
