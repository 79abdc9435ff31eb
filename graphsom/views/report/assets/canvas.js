// Draws on the Bokeh figure of figure.js, by filling its sources.

const [SMALLEST_TYPE, LARGEST_TYPE] = [7.5, 14];
const CURVE_POINTS = 9;
const MOST_ZOOM = 40;

class Canvas {
  static async open(holder, { layout, colours }) {
    const view = await Bokeh.Plotting.show(newFigure(colours), holder);
    // Not `view.ready`, which never settles if two requests to paint cross.
    while (!view.has_finished()) await nextFrame();
    view.canvas_view.events_el.tabIndex = -1; // The holder takes the keys.
    return new Canvas(view, layout, colours);
  }

  #marks = [];
  #ruler = document.createElement("canvas").getContext("2d");

  constructor(view, layout, colours) {
    Object.assign(this, { view, layout, colours, size: layout.centres.length });
    this.#ruler.font = `100px ${FONT}`;
    this.#fill(
      "threads",
      layout.threads.map((pair) => this.#line(pair.map((n) => layout.centres[n]))),
    );
    const [[left, top], [right, bottom]] = layout.bounds;
    /** A camera is the point in the middle, and a zoom that is 1 when the whole map just fits. */
    this.home = { x: (left + right) / 2, y: (top + bottom) / 2, zoom: 1 };
    this.extent = [1.03 * (right - left), 1.03 * (bottom - top)];
    this.look(this.home);
  }

  /** The width of a cell in pixels. */
  get unit() {
    return this.#unitAt(this.camera.zoom);
  }

  /** Both axes get one scale, so that cells keep their shape. */
  look({ x, y, zoom }) {
    const [[left, top], [right, bottom]] = this.layout.bounds;
    zoom = clamp(zoom, 1, MOST_ZOOM);
    [x, y] = zoom > 1 ? [clamp(x, left, right), clamp(y, top, bottom)] : [this.home.x, this.home.y];
    this.camera = { x, y, zoom };
    const [wide, high] = this.#reach(zoom);
    this.view.model.x_range.setv({ start: x - wide, end: x + wide });
    this.view.model.y_range.setv({ start: y + high, end: y - high });
  }

  /** A camera that sees all these nodes: the present one, or else one that is no nearer. */
  showing(nodes) {
    const [xs, ys] = [0, 1].map((axis) => nodes.map((node) => this.layout.centres[node][axis]));
    const ends = [xs, ys].map((along) => [least(along) - 0.5, greatest(along) + 0.5]);
    const { x, y, zoom } = this.camera;
    const reach = this.#reach(zoom);
    const sees = ([low, high], axis) =>
      Math.max([x, y][axis] - low, high - [x, y][axis]) <= reach[axis];
    if (!nodes.length || ends.every(sees)) return this.camera;
    const fits = ends.map(([low, high], axis) => (2 * zoom * reach[axis]) / (high - low));
    return { x: sum(ends[0]) / 2, y: sum(ends[1]) / 2, zoom: Math.min(zoom, ...fits) };
  }

  /** `tap(node)`, `area(nodes)`, and `moved(camera)`, which also follows a change of size. */
  listen({ tap, area, moved }) {
    const [{ centres, cell }, plot] = [this.layout, this.view.model];
    const pick = ({ x, y }) => {
      const gaps = centres.map((centre) => Math.hypot(centre[0] - x, centre[1] - y));
      const gap = least(gaps);
      if (gap <= Math.hypot(...cell[0])) tap(gaps.indexOf(gap));
    };
    // To Bokeh, a quick second click is a double tap, even on another node, and a slow one a press.
    for (const event of ["tap", "doubletap", "pressup"]) plot.on_event(event, pick);
    plot.on_event("selectiongeometry", ({ geometry: { type, x0, x1, y0, y1 }, final }) => {
      if (!final || type !== "rect") return;
      const inside = ([x, y]) => (x - x0) * (x - x1) <= 0 && (y - y0) * (y - y1) <= 0;
      area(upTo(this.size).filter((node) => inside(centres[node])));
    });
    plot.on_event("rangesupdate", ({ x0, x1, y0, y1 }) => {
      const zoom = (2 * this.#reach(1)[0]) / (x1 - x0);
      moved({ x: (x0 + x1) / 2, y: (y0 + y1) / 2, zoom });
    });
    // A new size is announced in the midst of painting, when nothing must change.
    for (const side of [plot.properties.inner_width, plot.properties.inner_height]) {
      side.change.connect(() => setTimeout(() => moved(this.camera)));
    }
  }

  /** What dragging does: "select", "move", or with null nothing. */
  set dragTool(name) {
    this.view.model.toolbar.active_drag = name && this.#source(name);
  }

  /** The nearest node in a direction, or the same one at the map's rim. */
  beside(node, [dx, dy]) {
    const [x0, y0] = this.layout.centres[node];
    const costs = this.layout.centres.map(([x, y]) => {
      const [along, aside] = [(x - x0) * dx + (y - y0) * dy, (x - x0) * dy - (y - y0) * dx];
      return along > 0.2 ? along + 2 * Math.abs(aside) : Infinity;
    });
    const cost = least(costs);
    return cost < Infinity ? costs.indexOf(cost) : node;
  }

  /** What is in view as a canvas, without the blank on either side of the map. */
  picture(ratio) {
    // Bokeh paints for the screen's density, and has no other way to ask for more.
    const own = Object.getOwnPropertyDescriptor(window, "devicePixelRatio");
    Object.defineProperty(window, "devicePixelRatio", { value: ratio, configurable: true });
    const { canvas } = this.view.export("png");
    Object.defineProperty(window, "devicePixelRatio", own);
    const [width, height] = [canvas.width, canvas.height].map((side, axis) =>
      this.camera.zoom > 1
        ? side
        : Math.min(side, Math.round(ratio * this.unit * this.extent[axis])),
    );
    const cut = element("canvas", { width, height });
    cut
      .getContext("2d")
      .drawImage(canvas, (width - canvas.width) >> 1, (height - canvas.height) >> 1);
    return cut;
  }

  /** `borders` are as `bordersOf` gives them; `marks` are `{node, text, ink, ground, room}`. */
  paint({ fills, rims, tips, borders, marks }) {
    const cells = fills.map((fill, node) => ({
      ...this.#line(this.layout.cell, this.layout.centres[node]),
      fill_color: fill,
      line_color: rims[node],
      tip: tips[node],
    }));
    this.#fill("cells", cells);
    const line_width = clamp(this.unit / 12, 0.8, 2.5);
    this.#fill(
      "borders",
      borders.map(([node, side]) => ({ ...this.#side(node, side), line_width })),
    );
    const { captions, centres } = this.layout;
    this.#marks = [
      ...captions.map(([text, at, room]) => ({
        text,
        at,
        room,
        ink: this.colours.ink,
        ground: "white",
      })),
      ...marks.map((mark) => ({ ...mark, at: centres[mark.node], room: [mark.room, mark.room] })),
    ].map((mark) => ({ ...mark, ems: this.#ruler.measureText(mark.text).width / 100 }));
    this.#fitMarks();
  }

  /** Each is `{from, to, colour, width, alpha, head, bent}`, and bends to its right by `bent`. */
  drawLines(lines) {
    const [strokes, heads] = [[], []];
    for (const { from, to, colour, width, alpha = 1, head, bent = 1 } of lines) {
      for (const points of this.#curves(from, to, bent)) {
        strokes.push({
          ...this.#line(points),
          line_color: colour,
          line_width: width,
          line_alpha: alpha,
        });
        if (!head) continue;
        const at = Math.ceil(0.6 * (points.length - 1));
        const [[x0, y0], [x, y]] = points.slice(at - 1, at + 1);
        heads.push({
          x,
          y,
          angle: Math.atan2(x0 - x, y0 - y),
          size: 3.5 + 2 * width,
          fill_color: colour,
          fill_alpha: alpha,
        });
      }
    }
    this.#fill("lines", strokes);
    this.#fill("heads", heads);
  }

  /** Each is `{node, size, colour, rim}`. */
  drawDots(dots) {
    const rows = dots.map(({ node, size, colour, rim }) => {
      const [x, y] = this.layout.centres[node];
      return { x, y, size, fill_color: colour, line_color: rim };
    });
    this.#fill("dots", rows);
  }

  /** A rim around some nodes, and a ring at the keyboard's `cursor`. */
  outline(nodes, cursor) {
    const { across, centres, cell } = this.layout;
    const inside = new Set(nodes);
    const sides = nodes.flatMap((node) =>
      cell.flatMap((_, side) => (inside.has(across[node]?.[side]) ? [] : this.#side(node, side))),
    );
    const shrunk = [...cell, cell[0]].map(([x, y]) => [0.72 * x, 0.72 * y]);
    const ring = cursor === undefined ? [] : [this.#line(shrunk, centres[cursor])];
    const width = clamp(this.unit / 12, 1.2, 2.5);
    const stroked = (lines, line_color, line_width) =>
      lines.map((line) => ({ ...line, line_color, line_width, line_alpha: 1 }));
    this.#fill("outline", [
      ...stroked([...sides, ...ring], "white", 2.4 * width),
      ...stroked(sides, this.colours.ink, width),
      ...stroked(ring, this.colours.out, width),
    ]);
  }

  #unitAt(zoom) {
    const { width, height } = this.view.frame.bbox;
    return zoom * Math.min(width / this.extent[0], height / this.extent[1]) || 1;
  }

  /** How far the view reaches from its middle, sideways and down. */
  #reach(zoom) {
    const { width, height } = this.view.frame.bbox;
    return [width, height].map((side) => (side || 1) / 2 / this.#unitAt(zoom));
  }

  #side(node, side) {
    const { centres, cell } = this.layout;
    return this.#line([cell[side], cell[(side + 1) % cell.length]], centres[node]);
  }

  #fitMarks() {
    const unit = this.unit;
    const rows = this.#marks.flatMap(
      ({ text, at: [x, y], room: [width, height], ink, ground, ems }) => {
        const size = Math.min(LARGEST_TYPE, (0.9 * unit * width - 4) / ems, 0.62 * unit * height);
        const look = {
          text_color: ink,
          text_font_size: `${size}px`,
          background_fill_color: ground,
        };
        return size >= SMALLEST_TYPE && text ? { x, y, text, ...look } : [];
      },
    );
    this.#fill("marks", rows);
  }

  /** One curve, or two stubs if the way round a wrapped side is shorter. */
  #curves(from, to, bent) {
    const { centres, periods, bounds } = this.layout;
    const [start, end] = [centres[from], centres[to]];
    if (from === to) {
      const ring = upTo(17).map((step) => ((step + 9) * Math.PI) / 8);
      return [ring.map((turn) => [end[0] + 0.2 * Math.cos(turn), end[1] + 0.2 * Math.sin(turn)])];
    }
    const shift = periods.map(
      (period, axis) => period && period * Math.round((end[axis] - start[axis]) / period),
    );
    const [dx, dy] = shift.map((by, axis) => end[axis] - by - start[axis]);
    const bulge = (0.55 * bent) / (1 + Math.hypot(dx, dy) / 4.5);
    const points = Array.from({ length: CURVE_POINTS }, (_, step) => {
      const share = step / (CURVE_POINTS - 1);
      const aside = bulge * share * (1 - share);
      return [start[0] + share * dx - aside * dy, start[1] + share * dy + aside * dx];
    });
    if (!shift.some(Boolean)) return [points];
    const inside = (point) =>
      point.every((at, axis) => bounds[0][axis] - 0.1 <= at && at <= bounds[1][axis] + 0.1);
    const stubs = [points, points.map(([x, y]) => [x + shift[0], y + shift[1]])];
    return stubs.map((stub) => stub.filter(inside)).filter((stub) => stub.length > 1);
  }

  #line(points, [left, top] = [0, 0]) {
    return { xs: points.map(([x]) => left + x), ys: points.map(([, y]) => top + y) };
  }

  #source(name) {
    return this.view.model.document.get_model_by_name(name);
  }

  #fill(name, rows) {
    const source = this.#source(name);
    const columns = Object.keys(rows[0] ?? source.data);
    source.data = Object.fromEntries(
      columns.map((column) => [column, rows.map((row) => row[column])]),
    );
  }
}
