"""The Bokeh figure of the map. It starts empty, and assets/canvas.js fills its sources."""

from typing import Any

from bokeh.core.properties import field, value
from bokeh.embed import json_item
from bokeh.models import (
    ColumnDataSource,
    DataRange1d,
    HoverTool,
    MultiLine,
    PanTool,
    Patches,
    Plot,
    ResetTool,
    SaveTool,
    Scatter,
    Text,
    WheelZoomTool,
    ZoomInTool,
    ZoomOutTool,
)
from bokeh.resources import Resources

from graphsom.views import colours
from graphsom.views.layout import Layout


def library() -> list[str]:
    """BokehJS, from the installed package."""
    return Resources(mode="inline", components=["bokeh"], log_level="warn").js_raw


def figure(layout: Layout) -> dict[str, Any]:
    """The figure as JSON. Each source has the name by which the script finds it."""
    plot = Plot(
        x_range=DataRange1d(range_padding=0.02),
        y_range=DataRange1d(range_padding=0.02, flipped=True),
        match_aspect=True,
        sizing_mode="stretch_both",
        min_border=0,
        outline_line_color=None,
        toolbar_location="below",
        stylesheets=["* { --outline-width: 0 !important; }"],
    )

    def add(name: str, kind: Any, columns: str, **fixed: Any) -> Any:
        source = ColumnDataSource({column: [] for column in columns.split()}, name=name)
        glyph = kind(**{column: field(column) for column in columns.split()}, **fixed)
        return plot.add_glyph(source, glyph)

    # Unseen corners set the view, so that it stays put whatever else is drawn.
    corners = ColumnDataSource(dict(zip("xy", layout.bounds.T.tolist(), strict=True)))
    frame = plot.add_glyph(corners, Scatter(size=0, line_color=None))
    for extent in (plot.x_range, plot.y_range):
        extent.update(renderers=[frame])

    stroke = "xs ys line_color line_width line_alpha"
    head = "x y angle size fill_color"
    add("threads", MultiLine, "xs ys", line_color=colours.FAINT, line_width=1.5)
    cells = add("cells", Patches, "xs ys fill_color line_color", line_width=0.7)
    add("borders", MultiLine, "xs ys line_width", line_color="white", line_cap="round")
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
    add("outline", Patches, "xs ys line_color line_width", fill_color=None)

    # Only with Ctrl, and no dragging until asked for, so that the page still scrolls.
    zoom = WheelZoomTool(modifiers="ctrl", visible=False)
    plot.add_tools(
        zoom,
        HoverTool(renderers=[cells], tooltips="@tip", visible=False),
        ZoomInTool(factor=0.3),
        ZoomOutTool(factor=0.3),
        PanTool(),
        ResetTool(),
        SaveTool(filename="map"),
    )
    plot.toolbar.update(logo=None, active_drag=None, active_scroll=zoom)
    return dict(json_item(plot))
