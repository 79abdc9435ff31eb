"""The Bokeh figure of the map. It starts empty, and assets/canvas.js fills its sources."""

from collections.abc import Callable
from functools import cache

from bokeh.core.properties import field, value
from bokeh.embed import json_item
from bokeh.models import (
    BoxSelectTool,
    ColumnDataSource,
    HoverTool,
    MultiLine,
    PanTool,
    Patches,
    Plot,
    Range1d,
    Scatter,
    Text,
    WheelZoomTool,
)
from bokeh.models.renderers import GlyphRenderer
from bokeh.resources import Resources

from graphsom.views import colours
from graphsom.views.report.packing import Json


def library() -> list[str]:
    """BokehJS, from the installed package."""
    return Resources(mode="inline", components=["bokeh"], log_level="warn").js_raw


@cache
def figure() -> Json:
    """The figure as JSON. Each source has the name by which the script finds it."""
    plot = Plot(
        x_range=Range1d(start=0, end=1),
        y_range=Range1d(start=1, end=0),
        sizing_mode="stretch_both",
        min_border=1,  # Bokeh never wholly clears the outermost pixels.
        outline_line_color=None,
        toolbar_location=None,
        stylesheets=["* { --outline-width: 0 !important; }"],
    )

    def add(name: str, kind: Callable[..., object], columns: str, **fixed: object) -> GlyphRenderer:
        source = ColumnDataSource({column: [] for column in columns.split()}, name=name)
        glyph = kind(**{column: field(column) for column in columns.split()}, **fixed)
        return plot.add_glyph(source, glyph)

    stroke = "xs ys line_color line_width line_alpha"
    head = "x y angle size fill_color fill_alpha"
    add("threads", MultiLine, "xs ys", line_color=colours.FAINT, line_width=1.5)
    cells = add("cells", Patches, "xs ys fill_color line_color", line_width=0.7)
    add("borders", MultiLine, "xs ys line_width", line_color="white", line_cap="round")
    add("outline", MultiLine, stroke, line_cap="round")
    add("lines", MultiLine, stroke, line_cap="round")
    add("heads", Scatter, head, marker="triangle", line_color=None)
    add("dots", Scatter, "x y size fill_color line_color", line_width=1.5)
    add(
        "marks",
        Text,
        "x y text text_color text_font_size background_fill_color",
        padding=(0, 2),
        border_radius=4,
        text_align="center",
        text_baseline="middle",
        text_font=value("system-ui, sans-serif"),
    )

    # The page has its own buttons, which the keyboard reaches, and picks the tool for dragging.
    # The wheel zooms only with Ctrl, so that the page still scrolls.
    zoom = WheelZoomTool(modifiers="ctrl")
    plot.add_tools(
        zoom,
        HoverTool(renderers=[cells], tooltips="@tip"),
        PanTool(name="move"),
        BoxSelectTool(name="select", renderers=[]),
    )
    plot.toolbar.update(active_drag=None, active_scroll=zoom)
    return dict(json_item(plot))
