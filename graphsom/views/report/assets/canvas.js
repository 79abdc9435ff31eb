// Draws on the Bokeh figure of figure.py, by filling its sources.

const [SMALLEST_TYPE, LARGEST_TYPE] = [7.5, 14];
const CURVE_POINTS = 9;

/** A colour mixed with white. */
function paled(colour, share) {
  const channels = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  return `rgb(${channels.map((value) => Math.round(value + (255 - value) * share)).join()})`;
}

/** The colour at a level from 0 to 1. */
const shade = (ramp, level) => ramp[Math.round(clamp(level, 0, 1) * (ramp.length - 1))];

class Canvas {
  static async open(holder, { figure, layout, colours }) {
    const views = await Bokeh.embed.embed_item(figure, holder);
    const [view] = views.roots;
    await view.ready;
    return new Canvas(view, layout, colours);
  }

  #marks = [];
  #ruler = document.createElement("canvas").getContext("2d");

  constructor(view, layout, colours) {
    Object.assign(this, { view, layout, colours, size: layout.centres.length });
    this.#ruler.font = "100px system-ui, sans-serif";
    this.#fill(
      "threads",
      layout.threads.map((pair) => this.#line(pair.map((n) => layout.centres[n]))),
    );
    // A zoom or a new size is announced in the midst of painting, when sources must not change.
    let refit;
    for (const changing of [view.model.x_range, view.model.properties.inner_width]) {
      changing.change.connect(() => {
        clearTimeout(refit);
        refit = setTimeout(() => this.#fitMarks());
      });
    }
  }

  /** The width of a cell in pixels. */
  get unit() {
    const scale = this.view.frame.x_scale;
    return scale.compute(1) - scale.compute(0);
  }

  onPick(handle) {
    const { centres, cell } = this.layout;
    const pick = ({ x, y }) => {
      const gaps = centres.map((centre) => Math.hypot(centre[0] - x, centre[1] - y));
      const least = gaps.reduce((a, b) => Math.min(a, b));
      if (least <= Math.hypot(...cell[0])) handle(gaps.indexOf(least));
    };
    // To Bokeh, a quick second click is a double tap, even on another node.
    for (const event of ["tap", "doubletap"]) this.view.model.on_event(event, pick);
  }

  /** `groups` are each node's, for borders; `marks` are `{node, text, ink, ground, room}`. */
  paint({ fills, rims, tips, groups, marks }) {
    const cells = fills.map((fill, node) => ({
      ...this.#cell(node),
      fill_color: fill,
      line_color: rims[node],
      tip: tips[node],
    }));
    this.#fill("cells", cells);
    this.#fill("borders", groups ? this.#borders(groups) : []);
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

  /** Each is `{from, to, colour, width, alpha, head}`; those with a head bend to their right. */
  drawLines(lines) {
    const [strokes, heads] = [[], []];
    for (const { from, to, colour, width, alpha = 1, head, bent = head } of lines) {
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
        });
      }
    }
    this.#fill("lines", strokes);
    this.#fill("heads", heads);
  }

  /** Each is `{node, size, colour, rim}`. */
  drawDots(dots) {
    const rows = dots.map(({ node, size, colour, rim = "white" }) => {
      const [x, y] = this.layout.centres[node];
      return { x, y, size, fill_color: colour, line_color: rim };
    });
    this.#fill("dots", rows);
  }

  outline(node) {
    const rings =
      node === undefined
        ? []
        : [
            ["white", 6],
            [this.colours.ink, 2.5],
          ];
    this.#fill(
      "outline",
      rings.map(([line_color, line_width]) => ({ ...this.#cell(node), line_color, line_width })),
    );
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

  #borders(groups) {
    const { across, centres, cell } = this.layout;
    const line_width = clamp(this.unit / 16, 0.7, 2);
    return across.flatMap((others, node) =>
      others.flatMap((other, side) => {
        if (other < node || groups[other] === groups[node]) return [];
        const ends = [cell[side], cell[(side + 1) % cell.length]];
        return { ...this.#line(ends, centres[node]), line_width };
      }),
    );
  }

  /** One curve, or two stubs if the way round a wrapped side is shorter. */
  #curves(from, to, bent) {
    const { centres, periods, bounds } = this.layout;
    const [start, end] = [centres[from], centres[to]];
    const shift = periods.map(
      (period, axis) => period && period * Math.round((end[axis] - start[axis]) / period),
    );
    const [dx, dy] = shift.map((by, axis) => end[axis] - by - start[axis]);
    const bulge = bent ? 0.55 / (1 + Math.hypot(dx, dy) / 4.5) : 0;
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

  #cell(node) {
    return this.#line(this.layout.cell, this.layout.centres[node]);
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
