"""The versions that a report names, so that its findings can be reproduced."""

from importlib.metadata import version

from tapewright.findings import Report


def versions(report: Report) -> dict[str, str]:
    return {"tapewright": version("tapewright"), **report.framework_versions}
