"""The one path of every call. ``docs/architecture.md`` follows a call through it."""
