"""A MkDocs hook: the navigation holds the pages that exist, in the order of mkdocs.yml."""

from pathlib import Path
from typing import Any


def _existing(entries: list[Any], docs: Path) -> list[Any]:
    kept: list[Any] = []
    for entry in entries:
        if isinstance(entry, dict):
            kept.append({title: _existing(pages, docs) for title, pages in entry.items()})
        elif (docs / entry).exists():
            kept.append(entry)
    return kept


def on_config(config: Any) -> None:
    config.nav = _existing(config.nav, Path(config.docs_dir))
