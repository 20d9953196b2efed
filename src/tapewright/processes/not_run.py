"""A gradient call that one process did not run, though another may have."""

from __future__ import annotations

from dataclasses import dataclass

from tapewright.findings import Location, Site


@dataclass(frozen=True)
class NotRun:
    location: Location
    quoted: str

    def site(self, reason: str) -> Site:
        return Site(self.location, "unknown", f"{self.quoted} {reason} ({self.location})")
