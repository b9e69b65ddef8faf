"""The `[camera]` table of a config file. docs/commands/camera.md describes each key."""

import msgspec

from srccount_rt._util.text import printable, suggestion
from srccount_rt.errors import InputError
from srccount_rt.messages import MOST_ROOM_M

MODELS = ("srg-300h", "srg-x400")
MOST_PRESET = 254  # 255 would end a VISCA packet
RANGES = {"facing_deg": (-360, 360), "steps_per_deg": (1, 190), "view_deg": (10, 170), "least_shot_s": (0, 60)}


class Camera(msgspec.Struct, frozen=True, kw_only=True):
    """A PTZ camera, and where it hangs."""

    visca: str | None = None
    at: tuple[float, float, float] | None = None
    facing_deg: float = 0.0
    upside_down: bool = False
    presets: dict[str, int] = {}  # by zone
    wide_preset: int | None = None
    least_shot_s: float = 2.0
    model: str = MODELS[0]
    steps_per_deg: float = 51.2  # Sony's 2200h for 170°
    view_deg: float = 65.0  # from left to right, zoomed out

    def __post_init__(self) -> None:
        if self.at is None and not self.presets:
            raise InputError("[camera] needs `at`, to aim from, or `presets` for the zones.")
        if self.at and not all(abs(value) <= MOST_ROOM_M for value in self.at):
            raise InputError(f"the camera's `at` is [x, y, z] in metres, within ±{MOST_ROOM_M:g}.")
        for key, (least, most) in RANGES.items():
            if not least <= getattr(self, key) <= most:
                raise InputError(f"the camera's `{key}` is {getattr(self, key):g}. Give from {least} to {most}.")
        for preset in (*self.presets.values(), self.wide_preset or 0):
            if not 0 <= preset <= MOST_PRESET:
                raise InputError(f"the camera has no preset {preset}. Give from 0 to {MOST_PRESET}.")
        if self.model.lower() not in MODELS:
            raise InputError(f'unknown camera `model` "{printable(self.model)}". {suggestion(self.model, MODELS)}')
