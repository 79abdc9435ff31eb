// Draws the map on a canvas: its cells, and the borders, lines, dots and names on them.

const [SMALLEST_TYPE, LARGEST_TYPE] = [7.5, 14];
const CURVE_POINTS = 9;
/** Where an arrowhead usually lies along its line. */
const MIDWAY = 0.6;

/** Begins a path through some points of the layout. `pixelOf` says where a point is drawn. */
function trace(context, lines, pixelOf) {
  context.beginPath();
  for (const points of lines) {
    context.moveTo(...pixelOf(points[0]));
    for (let at = 1; at < points.length; at++) context.lineTo(...pixelOf(points[at]));
  }
}

function drawLines(context, lines, pixelOf, strokeStyle, lineWidth) {
  trace(context, lines, pixelOf);
  Object.assign(context, { strokeStyle, lineWidth, lineCap: "round", lineJoin: "round" });
  context.stroke();
}

/** A rim in the cell's own colour hides the seams that antialiasing leaves. */
function drawCells(context, layout, pixelOf, fills, rims = fills) {
  context.lineWidth = 0.7;
  fills.forEach((fill, node) => {
    trace(context, [cornersOf(layout, node)], pixelOf);
    context.closePath();
    context.fillStyle = fill;
    context.strokeStyle = rims[node];
    context.fill();
    context.stroke();
  });
}

function cornersOf({ centres, cell }, node, scale = 1) {
  const [x, y] = centres[node];
  return cell.map(([dx, dy]) => [x + scale * dx, y + scale * dy]);
}

/** The two ends of one side of a node's cell. */
function sideOf(layout, node, side) {
  const corners = cornersOf(layout, node);
  return [corners[side], corners[(side + 1) % corners.length]];
}

/** The points of an edge: one curve, or two stubs if the way round a wrapped side is shorter. */
function curvesOf({ centres, periods, bounds }, { from, to, bent = 1, inset = 0 }) {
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
  const skipped = Math.min(inset / Math.hypot(dx, dy), 0.4);
  const points = Array.from({ length: CURVE_POINTS }, (_, step) => {
    const share = skipped + ((1 - 2 * skipped) * step) / (CURVE_POINTS - 1);
    const aside = bulge * share * (1 - share);
    return [start[0] + share * dx - aside * dy, start[1] + share * dy + aside * dx];
  });
  if (!shift.some(Boolean)) return [points];
  const inside = (point) =>
    point.every((at, axis) => bounds[0][axis] - 0.1 <= at && at <= bounds[1][axis] + 0.1);
  const stubs = [points, points.map(([x, y]) => [x + shift[0], y + shift[1]])];
  return stubs.map((stub) => stub.filter(inside)).filter((stub) => stub.length > 1);
}

class MapCanvas {
  /**
   * What is on the canvas, from the bottom up:
   * - `fills` and `rims`: the colours of each node's cell;
   * - `pictures`: each `{node, canvas, frame, room, alpha}`, where `room` is its width and height;
   * - `borders`: lines between groups of cells;
   * - `outlined`: the nodes with a dark rim, and `cursor`: the node that the keyboard is on;
   * - `dashed`: the nodes with a dashed rim;
   * - `lines`: each `{from, to, colour, width, alpha, head, bent, inset}`. It bends to its right
   *   by `bent`, stops `inset` short of both centres, and has a `head` at that share of its way;
   * - `dots`: each `{node, size, colour, rim}`;
   * - `marks`: each `{node, text, ink, ground, room}`, where `room` is in widths of a cell.
   *   If the text does not fit, a `brief` form may stand for it.
   */
  scene = {};

  constructor(canvas, camera, { layout, captions, colours }) {
    Object.assign(this, { canvas, camera, layout, captions, colours });
    this.pixelOf = (point) => camera.pixelOf(point);
    canvas.drawing = this; // For the browser's console, and for tests.
  }

  /** Draws the scene with these changes, as the camera now sees it. */
  show(changes = {}) {
    Object.assign(this.scene, changes);
    if (this.scene.fills) this.#draw(contextOf(this.canvas, ...this.camera.size));
  }

  /** The `size` of what is in view, without the blank around the map, and how to `draw` it. */
  figure() {
    const { size, extent, unit, view } = this.camera;
    const cut = size.map((side, axis) =>
      view.zoom > 1 ? side : Math.min(side, Math.round(unit * extent[axis])),
    );
    const draw = (context) => {
      context.translate((cut[0] - size[0]) / 2, (cut[1] - size[1]) / 2);
      this.#draw(context);
    };
    return { size: cut, draw };
  }

  /** The captions and marks that are large enough to read at this zoom, each with its `size`. */
  legibleTexts() {
    const [{ centres }, { ink }, { unit }] = [this.layout, this.colours, this.camera];
    const texts = [
      ...this.captions.map(([text, at, room]) => ({ text, at, room, ink, ground: "white" })),
      ...this.scene.marks.map((mark) => {
        return { ...mark, at: centres[mark.node], room: [mark.room, mark.room] };
      }),
    ];
    const fitted = (own, text) => {
      const [[width, height], ems] = [own.room, widthOf(text, `100px ${FONT}`) / 100];
      const size = Math.min(LARGEST_TYPE, (0.9 * unit * width - 4) / ems, 0.62 * unit * height);
      return text && size >= SMALLEST_TYPE && { ...own, text, size, width: size * ems };
    };
    return texts.flatMap((own) => fitted(own, own.text) || fitted(own, own.brief) || []);
  }

  #draw(context) {
    const { scene, layout, pixelOf } = this;
    const threads = layout.threads.map((pair) => pair.map((node) => layout.centres[node]));
    drawLines(context, threads, pixelOf, this.colours.faint, 1.5);
    drawCells(context, layout, pixelOf, scene.fills, scene.rims);
    for (const picture of scene.pictures) this.#drawPicture(context, picture);
    drawLines(context, scene.borders, pixelOf, "white", clamp(this.camera.unit / 12, 0.8, 2.5));
    this.#drawOutline(context);
    this.#drawEdges(context);
    for (const dot of scene.dots) this.#drawDot(context, dot);
    for (const text of this.legibleTexts()) this.#drawText(context, text);
  }

  #drawPicture(context, { node, canvas, frame, room, alpha }) {
    const centre = this.layout.centres[node];
    const [[left, top], [right, bottom]] = [-0.5, 0.5].map((way) =>
      this.pixelOf(centre.map((at, axis) => at + way * room[axis])),
    );
    Object.assign(context, {
      globalAlpha: alpha,
      imageSmoothingEnabled: right - left < canvas.width,
    });
    context.drawImage(canvas, left, top, right - left, bottom - top);
    context.globalAlpha = 1;
    if (!frame) return;
    const lineWidth = clamp(this.camera.unit / 20, 1, 3);
    context.beginPath();
    context.roundRect(left, top, right - left, bottom - top, 0);
    Object.assign(context, { strokeStyle: frame, lineWidth });
    context.stroke();
  }

  #drawOutline(context) {
    const [{ outlined, cursor, dashed }, { layout, pixelOf }] = [this.scene, this];
    const inside = new Set(outlined);
    const sides = outlined.flatMap((node) =>
      upTo(layout.cell.length)
        .filter((side) => !inside.has(layout.across[node][side]))
        .map((side) => sideOf(layout, node, side)),
    );
    const ringOf = (node, scale) => {
      const corners = cornersOf(layout, node, scale);
      return [...corners, corners[0]];
    };
    const ring = cursor === undefined ? [] : [ringOf(cursor, 0.72)];
    const rings = dashed.map((node) => ringOf(node, 0.9));
    const width = clamp(this.camera.unit / 12, 1.2, 2.5);
    drawLines(context, [...sides, ...ring, ...rings], pixelOf, "white", 2.4 * width);
    drawLines(context, sides, pixelOf, this.colours.ink, width);
    drawLines(context, ring, pixelOf, this.colours.out, width);
    context.setLineDash([width, 2.2 * width]);
    drawLines(context, rings, pixelOf, this.colours.ink, width);
    context.setLineDash([]);
  }

  /** The arrowheads come last, so that no line covers one. */
  #drawEdges(context) {
    const curves = this.scene.lines.map((line) => curvesOf(this.layout, line));
    this.scene.lines.forEach(({ colour, width, alpha = 1 }, at) => {
      context.globalAlpha = alpha;
      drawLines(context, curves[at], this.pixelOf, colour, width);
    });
    this.scene.lines.forEach(({ colour, width, alpha = 1, head }, at) => {
      if (!head) return;
      Object.assign(context, { globalAlpha: alpha, fillStyle: colour });
      const radius = Math.min(2 + 1.15 * width, Math.max(this.camera.unit / 6, 2.4));
      for (const points of curves[at]) this.#drawHead(context, points, radius, head);
    });
    context.globalAlpha = 1;
  }

  /** A triangle that lies short of the curve's end, where curves crowd. */
  #drawHead(context, points, radius, share) {
    const at = Math.ceil(share * (points.length - 1));
    const [[x0, y0], [x, y]] = points.slice(at - 1, at + 1).map(this.pixelOf);
    context.beginPath();
    for (const corner of [0, 1, 2]) {
      const angle = Math.atan2(y - y0, x - x0) + (corner * 2 * Math.PI) / 3;
      context.lineTo(x + radius * Math.cos(angle), y + radius * Math.sin(angle));
    }
    context.fill();
  }

  #drawDot(context, { node, size, colour, rim }) {
    context.beginPath();
    context.arc(...this.pixelOf(this.layout.centres[node]), size / 2, 0, 2 * Math.PI);
    Object.assign(context, { fillStyle: colour, strokeStyle: rim, lineWidth: 1.5 });
    context.fill();
    context.stroke();
  }

  #drawText(context, { text, at, size, width, ink, ground }) {
    const [x, y] = this.pixelOf(at);
    context.beginPath();
    context.roundRect(x - width / 2 - 2, y - 0.6 * size, width + 4, 1.2 * size, 4);
    context.fillStyle = ground;
    context.fill();
    Object.assign(context, { fillStyle: ink, font: `${size}px ${FONT}`, textAlign: "center" });
    context.fillText(text, x, y);
  }
}
