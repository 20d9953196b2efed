import io
import json
from dataclasses import replace
from html.parser import HTMLParser
from importlib.metadata import version

import pytest

from tapewright.findings import Finding, Location, NotChecked, Related, Report
from tapewright.findings.flowchart import Box, Flowchart, VariableGradient
from tapewright.report import Format, print_finding, print_report, print_summary, render
from tapewright.report.lanes import assign_lanes, compacted


def span(text, part, line=1, path="agent.py", cell=None):
    column = text.index(part) + 1
    return Location(path, line, column, line, column + len(part), cell, text)


CUT = span("    return self.net(states).numpy()", "self.net(states).numpy()", 9)
BACK = span("    q = self.values(states)", "self.values(states)", 22)
FINDING = Finding(
    "host-escape",
    "none",
    "the loss is cut off",
    "stops here",
    "keep it",
    CUT,
    ("w",),
    (Related("back", BACK),),
)
VERSIONS = {"tapewright": version("tapewright")}


def full(**changes):
    return render(Report([replace(FINDING, **changes)])).split("\n")


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_full_format():
    assert render(Report([FINDING], [NotChecked("old.py", "syntax error")], 3, 0)) == (
        "error[host-escape]: the loss is cut off\n"
        "  --> agent.py:9:12\n"
        "   |\n"
        " 9 |     return self.net(states).numpy()\n"
        "   |            ^^^^^^^^^^^^^^^^^^^^^^^^ stops here\n"
        "22 |     q = self.values(states)\n"
        "   |         ------------------- back\n"
        "   = help: keep it\n"
        "   = more: tapewright explain host-escape\n"
        "\n"
        "not checked: old.py: syntax error\n"
        "Found 1 fault; 1 not checked.\n"
    )


def test_findings_one_at_a_time_read_like_the_whole_report():
    report, stream = Report([FINDING, FINDING]), io.StringIO()
    for finding in report.findings:
        print_finding(finding, stream)
    print_summary(report, stream)
    assert stream.getvalue() == render(report)


def test_no_gradient_is_not_called_clean():
    assert render(Report(gradient_calls=0)) == "No gradient was taken, so nothing was checked.\n"


def test_carets_allow_for_tabs_and_for_wide_and_combining_characters():
    lines = full(location=span("\t損失e\u0301 = float(値)", "float(値)"), related=())
    assert lines[3:5] == ["1 |     損失e\u0301 = float(値)", "  | " + " " * 12 + "^" * 9 + " stops here"]


def test_a_long_span_shows_its_start_and_end():
    text = "x = f(\n" + "    a,\n" * 6 + ") + 1"
    assert full(location=Location("a.py", 1, 5, 8, 2, None, text), related=())[3:12] == [
        *("1 | x = f(", "  |     ^^", "2 |     a,", "  |     ^^", "3 |     a,", "  |     ^^"),
        *("...", "8 | ) + 1", "  | ^ stops here"),
    ]


def test_a_huge_line_is_trimmed_around_the_span():
    source, carets = full(location=span("a" * 10**6 + "cut" + "b" * 10**6, "cut"), related=())[3:5]
    assert len(source) < 300
    assert source.index("cut") == carets.index("^^^")


def test_another_file_or_cell_is_named_and_a_shared_line_is_shown_once():
    steps = (Related("same", span(CUT.text, "return", 9)), Related("far", span("y", "y", 2, "n.ipynb", 3)))
    assert full(related=steps)[5:7] == ["  |     ------ same", " ::: n.ipynb:cell 3:2:1"]


@pytest.mark.parametrize("format", Format)
def test_control_characters_never_get_out(format):
    odd = "\x1b[2J\x07\r\x9b\u202e\udc80"
    where = span(f"x = '{odd}'", "x", path=f"{odd}.py".replace("\udc80", "\udcff"))
    finding = Finding("predict", "none", odd, odd, odd, where, (odd,), (Related(odd, where),))
    chart = Flowchart(where, (Box("step", odd, where, True),), (), (VariableGradient(odd, (), "none"),))
    text = render(Report([finding], [NotChecked(odd, odd)], 1, 0, [chart]), format)
    assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("stream", "setting", "coloured"),
    [
        (Terminal, None, True),
        (io.StringIO, None, False),
        (Terminal, "NO_COLOR", False),
        (io.StringIO, "FORCE_COLOR", True),
    ],
)
def test_colour(monkeypatch, stream, setting, coloured):
    monkeypatch.setattr("os.environ", {"TERM": "xterm"} | ({setting: "1"} if setting else {}))
    print_report(Report([replace(FINDING, help="[red]x[/red] " * 40)]), stream := stream())
    assert ("\x1b[" in stream.getvalue()) is coloured
    assert "[red]x[/red] " * 40 in stream.getvalue()


def test_a_stream_that_cannot_encode_a_name_still_gets_the_report():
    stream = io.TextIOWrapper(io.BytesIO(), "ascii")
    print_report(Report([replace(FINDING, message="é")]), stream)
    assert b"\\xe9" in stream.buffer.getvalue()


def test_concise_format():
    first = render(Report([FINDING]), Format.CONCISE).split("\n")[0]
    assert first == "agent.py:9:12: error[host-escape] the loss is cut off"


def test_json_schema():
    finding = replace(FINDING, related=(Related("back", replace(BACK, cell=2)),))
    back = {"path": "agent.py", "line": 22, "column": 9, "end_line": 22, "end_column": 28, "cell": 2}
    assert json.loads(render(Report([finding], [], 2, 1), Format.JSON)) == {
        "version": 1,
        "findings": [
            {
                "rule": "host-escape",
                "symptom": "none",
                "message": "the loss is cut off",
                "help": "keep it",
                "variables": ["w"],
                "location": {"path": "agent.py", "line": 9, "column": 12, "end_line": 9, "end_column": 36},
                "related": [{"message": "back", "location": back}],
            }
        ],
        "warnings": [],
        "sites": [],
        "not_checked": [],
        "versions": VERSIONS,
        "gradient_calls": 2,
        "script_status": 1,
    }
    lists = {name: [] for name in ("findings", "warnings", "sites", "not_checked")}
    assert json.loads(render(Report(), Format.JSON)) == {"version": 1, "versions": VERSIONS, **lists}


def test_github_annotation_is_one_escaped_line():
    finding = replace(FINDING, location=replace(CUT, path="a,b.py"), help="100%\n::error::", related=())
    assert render(Report([finding]), Format.GITHUB) == (
        "::error title=tapewright (host-escape),file=a%2Cb.py,line=9,endLine=9,col=12,endColumn=36"
        "::a,b.py:9:12: the loss is cut off%0Ahelp: 100%25%0A::error::\n"
    )


def test_html_keeps_names_and_source_as_text():
    markup = '"><img src=x>'
    where = span(f"x = '{markup}'", "x", path=markup)
    finding = Finding("predict", "none", markup, markup, f"`{markup}`", where)
    boxes = (Box("variables", markup, where, False, "predict"), Box("loss", "loss", None, True))
    chart = Flowchart(where, boxes, ((0, 1),), (VariableGradient(markup, (2,), "flows", 0.12345),))
    tags, words, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(tag)
    parser.handle_data = words.append
    parser.feed(render(Report([finding], [NotChecked(markup, markup)], 1, 0, [chart]), Format.HTML))
    assert "svg" in tags
    assert not {"img", "script", "link"} & set(tags)
    assert {markup, "cut: predict", "0.123"} <= set(words)


def test_a_lane_is_held_until_its_last_use():
    boxes = (Box("step", "", None, True),) * 5
    assert assign_lanes(Flowchart(CUT, boxes, ((0, 3), (1, 2), (2, 3), (3, 4)), ())) == [0, 1, 1, 0, 0]


def test_a_deep_model_needs_two_lanes():
    boxes = (Box("variables", "", None, True),) * 9 + (Box("step", "", None, True),) * 9
    arrows = (*((n, 9 + n) for n in range(9)), *((n, n + 1) for n in range(9, 17)))
    chart = compacted(Flowchart(CUT, boxes, arrows, ()))
    assert [box.kind for box in chart.boxes] == ["variables", "step"] * 9
    assert max(assign_lanes(chart)) == 1
