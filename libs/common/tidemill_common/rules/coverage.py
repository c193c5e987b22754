"""How much of an area the members' boxes cover. Overlaps count once."""

from collections.abc import Sequence
from typing import Any

import shapely
from shapely.errors import ShapelyError
from shapely.geometry import shape
from shapely.geometry.base import BaseGeometry

_FORMS = "Give [west, south, east, north] or a GeoJSON polygon."


def geometry_of(value: Any) -> BaseGeometry:
    """Raises ValueError with the fix. A box whose west lies east of its east crosses the 180th meridian."""
    try:
        if isinstance(value, dict) and "type" in value:
            return shapely.make_valid(shape(value))
        sides = (
            [value[side] for side in ("west", "south", "east", "north")] if isinstance(value, dict) else value
        )
        west, south, east, north = map(float, sides.split(",") if isinstance(sides, str) else sides)
    except (ValueError, TypeError, LookupError, AttributeError, ShapelyError):
        raise ValueError(_FORMS) from None
    if not all(abs(side) < 1e15 for side in (west, south, east, north)) or south > north:
        raise ValueError(_FORMS)
    if west <= east:
        return shapely.box(west, south, east, north)
    if not (0 < west <= 180 and -180 <= east < 0):
        raise ValueError(_FORMS)
    return shapely.MultiPolygon([shapely.box(west, south, 180, north), shapely.box(-180, south, east, north)])


def cover(area: Any, uncovered: str | None, boxes: Sequence[Any]) -> tuple[str, float]:
    """Takes the boxes off what was left of the area. Returns what is left now, and the share that is covered."""
    whole = geometry_of(area)
    left = shapely.from_wkb(uncovered) if uncovered else whole
    left = left.difference(shapely.union_all([geometry_of(box) for box in boxes]))
    return left.wkb_hex, round(1 - left.area / whole.area, 9) if whole.area else 1
