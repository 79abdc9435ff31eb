// The Bokeh figure of the map. It starts empty, and canvas.js finds its sources by name to fill them.

function newFigure(colours) {
  const { Plot, Range1d, ColumnDataSource, MultiLine, Patches, Scatter, Text } = Bokeh.Models;
  const { WheelZoomTool, HoverTool, PanTool, BoxSelectTool } = Bokeh.Models;
  const plot = new Plot({
    x_range: new Range1d({ start: 0, end: 1 }),
    y_range: new Range1d({ start: 1, end: 0 }),
    sizing_mode: "stretch_both",
    min_border: 1, // Bokeh never wholly clears the outermost pixels.
    outline_line_color: null,
    toolbar_location: null,
    stylesheets: ["* { --outline-width: 0 !important; }"],
  });
  const add = (name, Glyph, columns, fixed) => {
    const byColumn = (make) => Object.fromEntries(columns.split(" ").map((c) => [c, make(c)]));
    const glyph = new Glyph({ ...byColumn((field) => ({ field })), ...fixed });
    return plot.add_glyph(glyph, new ColumnDataSource({ name, data: byColumn(() => []) }));
  };
  const stroke = "xs ys line_color line_width line_alpha";
  add("threads", MultiLine, "xs ys", { line_color: colours.faint, line_width: 1.5 });
  const cells = add("cells", Patches, "xs ys fill_color line_color", { line_width: 0.7 });
  add("borders", MultiLine, "xs ys line_width", { line_color: "white", line_cap: "round" });
  add("outline", MultiLine, stroke, { line_cap: "round" });
  add("lines", MultiLine, stroke, { line_cap: "round" });
  add("heads", Scatter, "x y angle size fill_color fill_alpha", {
    marker: "triangle",
    line_color: null,
  });
  add("dots", Scatter, "x y size fill_color line_color", { line_width: 1.5 });
  add("marks", Text, "x y text text_color text_font_size background_fill_color", {
    padding: [0, 2],
    border_radius: 4,
    text_align: "center",
    text_baseline: "middle",
    text_font: FONT,
  });

  // The page has its own buttons, which the keyboard reaches, and picks the tool for dragging.
  // The wheel zooms only with Ctrl, so that the page still scrolls.
  const zoom = new WheelZoomTool({ modifiers: { ctrl: true } });
  plot.add_tools(
    zoom,
    new HoverTool({ renderers: [cells], tooltips: "@tip" }),
    new PanTool({ name: "move" }),
    new BoxSelectTool({ name: "select", renderers: [] }),
  );
  plot.toolbar.setv({ active_drag: null, active_scroll: zoom });
  return plot;
}
