"""Positive numbers over the steps, as an SVG chart with a logarithmic scale."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from tapewright.findings.shares import Series

COLOURS = 8
_WIDTH, _HEIGHT = 440, 190
_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 16, 10, 34
_MOST_TICKS = 5
_MOST_LINEAR_STEPS = 100


def draw(curves: Sequence[tuple[str, Series]]) -> str:
    """Each curve comes with its CSS class. A zero has no place on the scale, and leaves a gap."""
    shown = [(step, value) for _, series in curves for step, value in series.items() if value > 0]
    if not shown:
        return '<p class="dim">Zero at every sampled step.</p>'
    powers = [math.log10(value) for _, value in shown]
    low, last = math.floor(min(powers)), max(step for _, series in curves for step in series)
    high = max(math.ceil(max(powers)), low + 1)

    def x(step: int) -> float:
        share = math.log(step, last) if last > _MOST_LINEAR_STEPS else (step - 1) / max(last - 1, 1)
        return round(_LEFT + share * (_WIDTH - _LEFT - _RIGHT), 1)

    def y(power: float) -> float:
        return round(_TOP + (high - power) / (high - low) * (_HEIGHT - _TOP - _BOTTOM), 1)

    def path(series: Series) -> Iterator[str]:
        is_down = False
        for step, value in sorted(series.items()):
            if value > 0:  # a line of no length shows as a dot
                yield f"{'L' if is_down else 'M'}{x(step)} {y(math.log10(value))}{'' if is_down else 'h0'}"
            is_down = value > 0

    parts = [f'<svg class="curves" viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img">']
    for power in range(high, low - 1, -math.ceil((high - low) / _MOST_TICKS)):
        parts.append(f'<path class="grid" d="M{_LEFT} {y(power)}H{_WIDTH - _RIGHT}"/>')
        parts.append(f'<text x="{_LEFT - 6}" y="{y(power) + 4}" text-anchor="end">1e{power}</text>')
    parts += [
        f'<text x="{x(step)}" y="{_HEIGHT - 18}" text-anchor="middle">{step:,}</text>'
        for step in _ticks(last)
    ]
    parts.append(
        f'<text x="{(_LEFT + _WIDTH - _RIGHT) // 2}" y="{_HEIGHT - 3}" text-anchor="middle">step</text>'
    )
    parts += [
        f'<path class="curve {kind}" d="{"".join(path(series))}"/>' for kind, series in reversed(curves)
    ]
    return "".join(parts) + "</svg>"


def _ticks(last: int) -> list[int]:
    if last > _MOST_LINEAR_STEPS:
        return [10**power for power in range(int(math.log10(last)) + 1)]
    gap = next(gap for gap in (1, 2, 5, 10, 20) if last <= gap * _MOST_TICKS)
    return sorted({1, *range(gap, last + 1, gap)})
