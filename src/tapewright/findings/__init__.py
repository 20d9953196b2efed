"""What a diagnosis says, as plain data."""

from tapewright.findings.model import Finding, Level, Location, NotChecked, Related, Site, Symptom, Verdict
from tapewright.findings.report import Report

__all__ = ["Finding", "Level", "Location", "NotChecked", "Related", "Report", "Site", "Symptom", "Verdict"]
