// Pictures that say much at a glance: the graph of states, and a plane for each column.

const FIRST_PLANES = 24;
const PLANE_SIZE = [132, 104];

/** As views/states.py lays it out. Each disc picks its state. */
function stateGraph({ all, changes }, chosen, go) {
  const scaled = (point) => point.map((at) => 100 * at);
  const most = greatest(changes.map(({ count }) => count));
  const arrows = changes.flatMap(({ source, target, count, curve }) => {
    const [points, width] = [curve.map(scaled), 1 + (3 * count) / most];
    const [[x0, y0], [x1, y1]] = points.slice(-2);
    const turn = (Math.atan2(y1 - y0, x1 - x0) * 180) / Math.PI;
    const [x, y] = points[points.length >> 1];
    const transform = `translate(${x1} ${y1}) rotate(${turn}) scale(${2 + width / 2})`;
    return shape(
      "g",
      { class: "change" },
      shape("title", {}, `From ${source} to ${target}: ${counted(count, "time")}`),
      shape("polyline", { points: points.slice(0, -2).join(" "), "stroke-width": width }),
      shape("polygon", { points: "0,0 -3.4,1.5 -3.4,-1.5", transform }),
      shape("text", { x, y }, whole(count)),
    );
  });
  const discs = all.map(({ centre, radius, colour, ink, share, name, traits }, state) => {
    const [x, y] = scaled(centre);
    const disc = shape(
      "g",
      { class: "state", role: "button", tabindex: 0, "aria-pressed": state === chosen },
      shape("title", {}, `${name}, ${percent(share)} of the frames: ${traits}`),
      shape("circle", {
        cx: x,
        cy: y,
        r: 100 * radius,
        fill: share ? colour : paled(colour, 0.75),
      }),
      shape("text", { x, y, fill: share ? ink : FAINT_INK }, state),
    );
    disc.onclick = () => go.pick({ state });
    disc.onkeydown = (event) => {
      if (!isPicking(event.key)) return;
      event.preventDefault();
      disc.onclick();
    };
    return disc;
  });
  const places = [0, 1].map((axis) => all.map(({ centre }) => scaled(centre)[axis]));
  const [left, top] = places.map((along) => least(along) - 42);
  const [right, bottom] = places.map((along) => greatest(along) + 42);
  const viewBox = [left, top, right - left, bottom - top].join(" ");
  const height = Math.round((all.length > 6 ? 1 : 0.72) * (bottom - top));
  return shape("svg", { id: "state-graph", viewBox, height }, ...arrows, ...discs);
}

/**
 * A small map for each column, the most telling first. Each colours the large map by its column.
 */
function showPlanes({ layers, layout, separating }, go) {
  const shares = new Map(separating?.columns);
  const columns = layers.in("Columns");
  columns.sort((a, b) => (shares.get(b.name) ?? -1) - (shares.get(a.name) ?? -1));
  const plane = (layer) => {
    const onclick = () => go.colour(layer);
    const [low, high] = layer.legend(0).ends ?? [];
    return element(
      "button",
      { className: "plane", title: `Colour the map by ${layer.name}`, onclick },
      planePicture(layer, layout, layers),
      element("span", { className: "name" }, layer.name),
      quiet(`${low} to ${high}`),
    );
  };
  byId("planes").hidden = !columns.length;
  byId("planes").append(...growingList(columns, plane, FIRST_PLANES, "planes", FIRST_PLANES));
}

function planePicture(layer, layout, { bordered, borders }) {
  const [[left, top], [right, bottom]] = layout.bounds;
  const unit = Math.min(PLANE_SIZE[0] / (right - left), PLANE_SIZE[1] / (bottom - top));
  const [width, height] = [Math.ceil(unit * (right - left)), Math.ceil(unit * (bottom - top))];
  const canvas = element("canvas", {});
  const context = contextOf(canvas, width, height);
  canvas.style.width = `${width}px`;
  const pixelOf = ([x, y]) => [unit * (x - left), unit * (y - top)];
  const fills = layout.centres.map((_, node) => layer.fill(node));
  if (unit < 4) {
    // The shape of so small a cell does not show, and squares are far quicker to draw.
    layout.centres.forEach(([x, y], node) => {
      context.fillStyle = fills[node];
      context.fillRect(...pixelOf([x - 0.7, y - 0.7]), 1.4 * unit, 1.4 * unit);
    });
    return canvas;
  }
  drawCells(context, layout, pixelOf, fills);
  // The borders of many groups would be all that one sees.
  if (bordered?.groups.length <= 12) drawLines(context, borders, pixelOf, "white", 1);
  return canvas;
}
