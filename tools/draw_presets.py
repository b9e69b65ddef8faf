"""Draw every preset, with its channels and its 0°, into docs/images/presets.svg.

python tools/draw_presets.py
"""

from pathlib import Path

import numpy as np

from srccount_rt.arrays.files import all_presets
from srccount_rt.arrays.geometry import Array

FIGURE = Path(__file__).parents[1] / "docs/images/presets.svg"
COLUMNS = 4
CELL_WIDTH, CELL_HEIGHT = 240, 260
RADIUS = 68  # of the farthest microphone, in pixels
ARROW = 92


def panel(preset: Array) -> str:
    """Around the origin. SVG's y runs downwards."""
    positions_m = preset.positions_m[:, :2]
    width_mm = 1000 * np.linalg.norm(positions_m[:, None] - positions_m, axis=2).max()
    places = np.rint(positions_m * (1, -1) * RADIUS / np.linalg.norm(positions_m, axis=1).max()).astype(int)
    parts = [
        f'<text y="-124" font-weight="bold">{preset.name}</text>',
        f'<path d="M0 0H{ARROW}m-7 -4l7 4l-7 4" fill="none" stroke="#d55e00"/>',
        f'<text x="{ARROW + 12}" fill="#d55e00">0°</text>',
        f'<path d="M0 0V-{ARROW}" stroke="#bbb" stroke-dasharray="3"/><text y="-{ARROW + 9}" fill="#777">90°</text>',
        f'<text y="{ARROW + 4}" fill="#555">{width_mm:.0f} mm across</text>',
    ]
    for (x, y), channel in zip(places, preset.microphone_channels(preset.channels_needed), strict=True):
        parts.append(f'<circle cx="{x}" cy="{y}" r="11" fill="#0072b2"/>')
        parts.append(f'<text x="{x}" y="{y}" fill="#fff">{channel}</text>')
    return "\n".join(parts).replace("<text", '<text dy="4"')


def drawing() -> str:
    presets = all_presets()
    width, height = COLUMNS * CELL_WIDTH, -(-len(presets) // COLUMNS) * CELL_HEIGHT
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
        ' font-family="sans-serif" font-size="13" text-anchor="middle">',
        '<rect width="100%" height="100%" fill="#fff"/>',
    ]
    for index, preset in enumerate(presets):
        row, column = divmod(index, COLUMNS)
        x, y = column * CELL_WIDTH + CELL_WIDTH // 2, row * CELL_HEIGHT + 145
        lines += [f'<g transform="translate({x} {y})">', panel(preset), "</g>"]
    return "\n".join([*lines, "</svg>\n"])


if __name__ == "__main__":
    FIGURE.write_text(drawing(), encoding="utf-8")
