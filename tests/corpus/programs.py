"""The labelled programs, and how to run one under each command. README.md has the labels."""

import ast
import contextlib
import io
import re
import runpy
from pathlib import Path
from typing import NamedTuple

import tapewright
from tapewright.check import check_content
from tapewright.settings.silencing import Silencer

HERE = Path(__file__).parent


class Program(NamedTuple):
    name: str
    source: str

    def says(self, mark):
        return f"# {mark}" in self.source

    def labels(self, word):
        """Each label's rule, with the lines of the statement that carries it."""
        tree = ast.parse(f"if 1:\n{self.source}" if self.source.startswith(" ") else f"\n{self.source}")
        simple = [n for n in ast.walk(tree) if isinstance(n, ast.stmt) and not hasattr(n, "body")]
        spans = [range(node.lineno - 1, node.end_lineno) for node in simple]
        return [
            (rule, next((span for span in spans if number in span), [number]))
            for number, line in enumerate(self.source.splitlines(), 1)
            for rule in re.findall(rf"# {word}: ([\w-]+)", line)
        ]

    def assert_as_labelled(self, report):
        expected, accepted = self.labels("expect"), self.labels("accept")
        found = [(finding.rule, finding.location.line) for finding in report.findings + report.warnings]
        for rule, line in found:
            assert any(rule == label and line in lines for label, lines in expected + accepted), found
        assert len(found) == len(expected), found


def _sections(path):
    preamble, *parts = re.split(r"^## (.*)\n", path.read_text(encoding="utf-8"), flags=re.MULTILINE)
    titled = zip(parts[::2], parts[1::2], strict=True)
    return [Program(f"{path.stem}: {title}", preamble + code) for title, code in titled]


WHOLE = [Program(path.stem, path.read_text(encoding="utf-8")) for path in sorted(HERE.glob("*/*.py"))]
RUNNABLE = WHOLE + [each for path in sorted(HERE.glob("snippets/*.txt")) for each in _sections(path)]
PASTED = _sections(HERE / "pasted.txt")


def output_of(path):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        runpy.run_path(str(path), run_name="__main__")
    return output.getvalue()


def run(source, folder):
    """The report and the output. A broken program often ends in an error of TensorFlow's."""
    path, output = folder / "program.py", None
    path.write_text(source, encoding="utf-8")
    try:
        with tapewright.trace() as report:
            output = output_of(path)
    except Exception:
        if not report.findings:
            raise
    assert report.not_checked == []
    assert report.gradient_calls
    return report, output


def check(source, folder):
    report = check_content(source.encode(), folder / "program.py", Silencer())
    assert report.not_checked == []
    return report
