"""One self-contained page, with no script: the findings, and each gradient call as a picture and a table."""

from __future__ import annotations

from html import escape
from importlib.resources import files

from tapewright.findings import Finding, Location, Report
from tapewright.findings.flowchart import Box, Flowchart, VariableGradient
from tapewright.findings.shares import WHOLE_LOSS, Series, Shares
from tapewright.report import curves, lanes, shares
from tapewright.report.excerpt import Line, excerpt
from tapewright.report.text import document, harmless, position, verdict, word_for_variable
from tapewright.report.versions import versions

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_LEGEND = (
    "Values run from top to bottom, and gradients back up. Squares are {}s. "
    "Solid green carries gradient, dashed grey carries none, and a red cross is a cut."
)


def render(report: Report) -> str:
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f"<title>tapewright: {verdict(report)}</title>\n"
        "<style>:root { color-scheme: light dark } body { margin: 2rem auto; max-width: 68rem }</style>\n"
        f"</head>\n<body>\n{fragment(report)}</body>\n</html>\n"
    )


def fragment(report: Report) -> str:
    """The same content for a page that is not ours, such as a notebook. Its styles touch nothing else."""
    style = files("tapewright.report").joinpath("page.css").read_text(encoding="utf-8")
    parts = [
        # The second and third class stop a notebook from reading `$...$` in users' source as mathematics.
        f'<div class="tapewright tex2jax_ignore mathjax_ignore" style="--row: {lanes.ROW}px">',
        f"<style>\n{style}</style>\n<h1>{verdict(report)}</h1>",
        *(f"<p><b>Not checked:</b> {_text(s.path)}: {_text(s.reason)}</p>" for s in report.not_checked),
        *(
            f"<p><b>Unknown:</b> {escape(position(s.location))}: {_prose(s.reason or '')}</p>"
            for s in report.unknown
        ),
        *map(_finding, (*report.findings, *report.warnings)),
        *(_shares(each) for each in report.shares if each.gradients),
        *(_flowchart(lanes.compacted(chart), report) for chart in report.flowcharts),
        f'<p class="dim">{_text(", ".join(map(" ".join, versions(report).items())))}</p>',
        "</div>\n",
    ]
    return "\n".join(parts)


def _text(text: str) -> str:
    return escape(harmless(text))


def _prose(text: str) -> str:
    """Our own sentences, in which code stands between backticks."""
    parts = "<br>".join(map(_text, text.split("\n"))).split("`")
    return "".join(f"<code>{part}</code>" if index % 2 else part for index, part in enumerate(parts))


def _marked(line: Line) -> str:
    return f"{escape(line.before)}<mark>{escape(line.inside)}</mark>{escape(line.after)}"


def _finding(finding: Finding) -> str:
    story = "".join(_span(step.location, step.message, "step") for step in finding.related)
    rule = finding.rule if finding.level == "error" else f"warning: {finding.rule}"
    return (
        f'<section><h2><span class="rule">{_text(rule)}</span> {_prose(finding.message)}</h2>'
        f"{_span(finding.location, finding.label, 'cause')}{story}"
        f"<p><b>Help:</b> {_prose(finding.help)}</p></section>"
    )


def _span(location: Location, label: str, kind: str) -> str:
    source = "\n".join(
        f'<span class="dim">{line.number:>4}</span>  {_marked(line)}' for line in excerpt(location)
    )
    return (
        f'<div class="span {kind}"><span class="dim">{escape(position(location))}</span> '
        f'<span class="label">{_prose(label)}</span><pre>{source}</pre></div>'
    )


def _shares(measured: Shares) -> str:
    terms = {index: measured.terms[index] for index in shares.order(measured)}
    places = (escape(position(term.location)) if term.location else "" for term in terms.values())
    head = "".join(
        f'<th>{_text(term.title)}<div class="dim">{place}</div></th>'
        for term, place in zip(terms.values(), places, strict=True)
    )
    body = "".join(
        f'<tr class="{"network" if row.is_network else "layer"}"><td>{_text(row.title)}</td>'
        f"{''.join(f'<td>{cell}</td>' for cell in row.cells)}</tr>"
        for row in shares.rows(measured)
    )
    figures = []
    for network, layers in measured.networks.items():
        by_term = [(term.title, measured.gradient(index, layers)) for index, term in terms.items()]
        by_layer = [(measured.layers[each].name, measured.relative_update([each])) for each in layers]
        figures += [
            _figure(f"{network}: gradient norm", by_term),
            _figure(f"{network}: {shares.UPDATE}", by_layer),
        ]
    return (
        f"<section><h2>What trains what at {escape(position(measured.call))}</h2>"
        f'<p class="dim">{shares.method(measured)}. A dash means that the term does not reach the layer.</p>'
        f"<table><thead><tr><th></th>{head}<th>{shares.UPDATE}</th></tr></thead><tbody>{body}</tbody></table>"
        f'<div class="figures">{"".join(figures)}</div></section>'
    )


def _figure(caption: str, named: list[tuple[str, Series]]) -> str:
    """A term keeps its colour from one network to the next."""
    lines = [
        (title, "whole" if title == WHOLE_LOSS.title else f"c{index % curves.COLOURS}", series)
        for index, (title, series) in enumerate(named)
        if series
    ]
    keys = "".join(f'<span class="key {kind}">{_text(title)}</span> ' for title, kind, _ in lines)
    chart = (
        curves.draw([(kind, series) for _, kind, series in lines])
        if lines
        else '<p class="dim">Not seen.</p>'
    )
    return f"<figure><figcaption>{_text(caption)}</figcaption>{chart}<div>{keys}</div></figure>"


def _flowchart(chart: Flowchart, report: Report) -> str:
    variable = word_for_variable(site for site in report.sites if site.location == chart.call)
    boxes = "".join(_box(box, variable) for box in chart.boxes)
    flowing = sum(gradient.state == "flows" for gradient in chart.gradients)
    return (
        f"<section><h2>Gradient call at {escape(position(chart.call))}</h2>"
        f'<p class="dim">{_LEGEND.format(variable)}</p>'
        f'<div class="chart">{lanes.draw(chart)}<ol>{boxes}</ol></div>'
        f"<table><caption>Gradient reaches {flowing} of {len(chart.gradients)}</caption>"
        f"<thead><tr><th>{variable.title()}</th><th>Shape</th><th>Gradient</th><th>Norm</th></tr></thead>"
        f"<tbody>{''.join(map(_gradient, chart.gradients))}</tbody></table></section>"
    )


def _box(box: Box, variable: str) -> str:
    state = "cut" if box.cut else "live" if box.live else "dead"
    badge = f'<span class="rule">cut: {_text(box.cut)}</span> ' if box.cut else ""
    detail = f"{variable}s" if box.kind == "variables" else box.kind
    if box.location:
        source = "".join(line.text.strip() for line in excerpt(box.location)[:1])
        detail = _text(f"{document(box.location)}:{box.location.line}")
        if source != box.title:
            detail += f" <code>{escape(source)}</code>"
    return (
        f'<li class="{state}"><div title="{_text(box.title)}">{badge}<b>{_text(box.title)}</b></div>'
        f'<div class="dim">{detail}</div></li>'
    )


def _gradient(gradient: VariableGradient) -> str:
    norm = "" if gradient.norm is None else f"{gradient.norm:.3g}"
    return (
        f"<tr><td>{_text(gradient.name)}</td><td>{_text(str(gradient.shape))}</td>"
        f'<td class="{gradient.state}">{gradient.state}</td><td>{norm}</td></tr>'
    )
