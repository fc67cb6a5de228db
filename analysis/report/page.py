"""The parts of a report, and their rendering as one page with no outside resource."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import jinja2
import matplotlib
from matplotlib.figure import Figure

# Text stays text, which is quicker to draw and lets the browser find glyphs that matplotlib lacks.
_SVG_SETTINGS: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "bayesloci",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
}
_RASTER_DPI = 170


class Picture(NamedTuple):
    draw: Callable[[], Figure]
    title: str
    caption: str = ""


class Column(NamedTuple):
    heading: str
    template: str  # for `str.format`, with a row's fields
    numeric: bool = True


class Table(NamedTuple):
    columns: Sequence[Column]
    rows: Iterable[Mapping[str, Any]]
    caption: str = ""


class Details(NamedTuple):
    """Names and values, folded away."""

    title: str
    values: Mapping[str, Any]


class Section(NamedTuple):
    heading: str
    parts: Sequence[str | Picture | Table | Details]


class Tile(NamedTuple):
    name: str
    value: str
    note: str = ""


class Banner(NamedTuple):
    tone: str  # good, caution or bad
    headline: str
    lines: Sequence[str] = ()


class Page(NamedTuple):
    kind: str
    title: str
    subtitle: str
    verdict: Banner
    tiles: Sequence[Tile]
    sections: Sequence[Section]

    def html(self) -> str:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, "."),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters |= {"image": _image, "cell": _cell, "kind": _kind}
        with matplotlib.rc_context(), warnings.catch_warnings():
            matplotlib.rcdefaults()
            matplotlib.rcParams.update(_SVG_SETTINGS)
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            return environment.get_template("page.html").render(page=self)


def _kind(part: object) -> str:
    return type(part).__name__


def _image(picture: Picture) -> str:
    image = io.BytesIO()
    picture.draw().savefig(image, format="svg", dpi=_RASTER_DPI, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"


class _Missing:
    def __format__(self, specification: str) -> str:
        return "NA"


def filled(template: str, values: Mapping[str, Any]) -> str:
    """`str.format`, with NA for None."""
    return template.format_map({k: _Missing() if v is None else v for k, v in values.items()})


def _cell(row: Mapping[str, Any], column: Column) -> str:
    return filled(column.template, row)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
