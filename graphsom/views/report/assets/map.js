// The map with its controls: what it shows of the reader's state, and what clicks and keys do.

const ZOOM_STEP = 1.5;
const MOST_STEPS_DRAWN = 1500;

/**
 * A node's neighbours on the lattice that are drawn elsewhere: round a side, or in another slice.
 */
const acrossSeams = (seams, node) =>
  seams.flatMap(([one, other]) => (one === node ? other : other === node ? one : []));

class MapView {
  /** The node that the keyboard is on. */
  #cursor = 0;
  #tallies = new WeakMap();

  constructor(data, selector, go) {
    Object.assign(this, data, { selector, go, size: data.layout.centres.length });
    this.camera = new Camera(byId("map"), data.layout, data.layers.pattern?.stretch);
    this.canvas = new MapCanvas(byId("map-canvas"), this.camera, data);
    this.#wireMenus();
    this.#wirePointer();
    this.#wireKeys();
  }

  /**
   * `paths` each have a `name`, a `span` of frames and, but for one that is open alone, a `colour`.
   */
  show(state, selection, paths) {
    const { camera, layers } = this;
    if (state.layer !== this.state?.layer || !same(state.camera, camera.view)) {
      this.gestures.hideTip();
    }
    Object.assign(this, { state, selection });
    camera.look(state.camera);
    const scale = clamp(camera.unit / 36, 0.45, 1.2);
    const node = selection?.nodes?.length === 1 ? selection.nodes[0] : undefined;
    // Until the reader moves the slider, a selection or a path takes it to 0, to be seen clearly.
    const share = state.filtering || !(selection || paths.length) ? state.share : 0;
    const edges = this.edges.filtered(state.measure, share, scale);
    const own = node >= 0 && !this.edges.ofLattice ? this.edges.around(node, scale) : undefined;
    const walks = this.#walks(paths, scale);
    // A node's own edges lie on the paths, and the filter's under them.
    const faint = (line) => ({ ...line, alpha: 0.4 * (line.alpha ?? 1) });
    const lines = [edges.lines, walks.lines, own?.lines ?? []].reduce((under, over) =>
      over.length ? [...under.map(faint), ...over] : under,
    );

    const layer = layers.all[state.layer];
    const weights = selection && !selection.nodes && !selection.isPath && selection.weights;
    const paleness = paths.length && !weights ? 0.7 : paths.length || lines.length ? 0.45 : 0;
    const bordered = layer.groups ? layer : layers.bordered;
    const palenessOf = (node) => (weights && !weights[node] ? 0.87 : paleness);
    const isItem = selection?.kind === "record" && !this.records.ofSequences;
    const dashed = acrossSeams(this.seams, node);
    this.canvas.show({
      ...this.#cells(layer, bordered, palenessOf),
      outlined: isItem ? [this.records.nodes[selection.which]] : (selection?.outlined ?? []),
      dashed,
      cursor: this.#announceCursor(),
      lines,
      dots: walks.dots,
    });

    const shown = [layer, ...(layer.frames ? [layer.frames] : [])];
    const parts = shown.map((each) => each.legend(paleness, this.selector.sizesOf(each)));
    if (bordered && !shown.includes(bordered)) {
      parts[0].note += ` White lines are the borders by ${bordered.name.toLowerCase()}.`;
    }
    if (weights) parts[0].note += " Pale nodes hold none of the selection.";
    const name = `next to node ${node} on the lattice`;
    const seams = { entries: [{ name, colour: this.colours.ink, isDashed: true }] };
    this.legend = [
      ...walks.legend,
      ...(own?.legend ?? []),
      ...(dashed.length ? [seams] : []),
      ...parts,
    ];
    showLegend(byId("legend"), this.legend, this.go);
    this.legend.push(...edges.legend);
    byId("layer").selectedIndex = state.layer;
    byId("edge-measure").value = state.measure;
    byId("edge-share").value = share;
    const counts = own && !share ? [own] : [edges, own].filter(Boolean);
    byId("edge-status").value = counts.map(({ status }) => status).join("; ");
  }

  /** One path alone is coloured by time. Several have a colour each, and bend apart. */
  #walks(paths, scale) {
    const { time } = this.colours;
    const drawn = paths.map((path, place) => {
      const colourAt = (share) => path.colour ?? shade(time, share);
      const dotScale = scale * (paths.length > 1 ? 0.8 - (0.5 * place) / paths.length : 1);
      return this.#walk(path, colourAt, 1 + 0.45 * place, dotScale);
    });
    const entries = paths.map(({ name, pick, colour, isKept }) => ({
      name,
      pick,
      colour,
      isLine: true,
      remove: isKept && (() => this.go.keep(pick)),
    }));
    const byTime = paths.length === 1 && !paths[0].colour;
    const note = "Larger dots are longer stays, and a dark rim marks the start.";
    const part = byTime
      ? { title: "Path", note: `${paths[0].name}. ${note}`, ramp: time, ends: ["start", "end"] }
      : { title: "Paths", entries };
    return {
      lines: drawn.flatMap((walk) => walk.lines),
      dots: drawn.flatMap((walk) => walk.dots),
      legend: paths.length ? [part] : [],
    };
  }

  /** How often and when on average a span takes each step, and stays on each node. */
  #tally([from, to]) {
    const [steps, stays, size] = [new Map(), new Map(), this.size];
    const add = (all, key, count, time) => {
      let own = all.get(key);
      if (!own) all.set(key, (own = { key, count: 0, time: 0 }));
      own.count += count;
      own.time += count * time;
    };
    let [last, stop] = [undefined, from];
    this.records.eachStay(from, to, (node, frames, first) => {
      const time = (first - from) / (to - from);
      if (first >= stop) stop = this.records.span(this.records.sequenceAt(first))[1];
      else add(steps, last * size + node, 1, time);
      add(stays, (last = node), frames, time);
    });
    return { steps, stays };
  }

  /** A line for each different step and a dot for each node. */
  #walk({ pick, span }, colourAt, bent, scale) {
    if (!this.#tallies.has(pick)) this.#tallies.set(pick, this.#tally(span));
    const [{ steps, stays }, size] = [this.#tallies.get(pick), this.size];
    const commonest = [...steps.values()].sort((a, b) => b.count - a.count);
    const width = clamp(20 / Math.sqrt(steps.size), 0.6, 2.4);
    // A path that wanders to and fro would be a tangle, so then only its commonest steps stand out.
    const bold = Math.min(200, steps.size > 3 * stays.size ? 1.5 * stays.size : Infinity);
    const lines = commonest.slice(0, MOST_STEPS_DRAWN).map(({ key, count, time }, rank) => ({
      from: Math.floor(key / size),
      to: key % size,
      colour: colourAt(time / count),
      alpha: rank < bold ? 1 : 0.18,
      head: rank < bold && MIDWAY,
      width,
      bent,
    }));
    const longest = greatest([...stays.values()].map(({ count }) => count));
    const dots = [...stays.values()].map(({ key, count, time }, place) => ({
      node: key,
      colour: colourAt(time / count),
      size: scale * (8 + 14 * Math.sqrt(count / longest)),
      rim: place ? "white" : this.colours.ink,
    }));
    return { lines: lines.reverse(), dots };
  }

  /** The colours of the cells, and the borders and marks of their groups. */
  #cells(layer, bordered, palenessOf) {
    const nodes = upTo(this.size);
    const fills = nodes.map((node) => paled(layer.fill(node), palenessOf(node)));
    if (layer.picture) {
      const pictures = nodes.map((node) => {
        const [canvas, frame] = [layer.picture(node), layer.frames && fills[node]];
        return { node, canvas, frame, room: layer.room, alpha: 1 - palenessOf(node) };
      });
      const blank = nodes.map(() => "white");
      return { fills: blank, rims: blank, pictures, borders: [], marks: [] };
    }
    // Under a number's colours, regions bear their names: the legend that numbers them is gone.
    const marks = (bordered?.marks ?? []).map((mark) => {
      const [{ node }, { ink }] = [mark, this.colours];
      if (layer === bordered)
        return { ...mark, ground: fills[node], ink: palenessOf(node) ? ink : mark.ink };
      return { ...mark, text: bordered.text(node), ground: "rgba(255,255,255,0.8)", ink };
    });
    // Within a region of one colour, a lighter rim still shows each node.
    const rims = layer.codes
      ? nodes.map((node) => paled(layer.fill(node), 0.3 + 0.7 * palenessOf(node)))
      : fills;
    const borders = layer.codes ? bordersOf(layer.codes, this.layout) : this.layers.borders;
    return { fills, rims, borders, marks, pictures: [] };
  }

  #tip(node, point) {
    const layer = this.layers.all[this.state.layer];
    return `Node ${node} · ${layer.name}: ${layer.text(node, point)}`;
  }

  /** Names the node that the keyboard is on, and returns it, if the keyboard is on the map. */
  #announceCursor() {
    const byKeys = this.state && byId("map").matches(":focus-visible");
    const keys = "Arrows move, Enter picks, Shift adds, + and − zoom.";
    byId("map-hint").textContent = byKeys ? `${this.#tip(this.#cursor)}. ${keys}` : "";
    return byKeys ? this.#cursor : undefined;
  }

  #wireMenus() {
    const { layers, edges, go } = this;
    for (const label of new Set(layers.all.map((layer) => layer.section))) {
      const options = layers.in(label).map((layer) => element("option", {}, layer.name));
      byId("layer").append(element("optgroup", { label }, options));
    }
    byId("layer").onchange = ({ target }) => go.adjust({ layer: target.selectedIndex });
    byId("edge-measure").append(...edges.measures.map((name) => element("option", {}, name)));
    byId("edge-measure").onchange = ({ target }) => go.adjust({ measure: target.value });
    byId("edge-share").oninput = ({ target }) =>
      go.adjust({ share: Number(target.value), filtering: true });
    byId("edge-controls").hidden = !edges.total;
    byId("zoom-in").onclick = () => this.#zoom(ZOOM_STEP);
    byId("zoom-out").onclick = () => this.#zoom(1 / ZOOM_STEP);
    byId("zoom-all").onclick = () => this.#zoom(0);
    wireSaving("save-map", this.colours.ink, () => ({
      words: ["map", layers.all[this.state.layer].name, this.selection?.name],
      subtitle: byId("about").textContent.trim().replace(/\s+/g, " "),
      selection: this.selection,
      legend: this.legend,
      ...this.canvas.figure(),
    }));
  }

  #wirePointer() {
    this.gestures = new Gestures(byId("map"), this.camera, this.layout, {
      tap: (node, adds) => this.#pick([(this.#cursor = node)], adds, true),
      area: (nodes, adds) => nodes.length && this.#pick(nodes, adds),
      tip: (...where) => this.#tip(...where),
      moving: () => this.canvas.show(),
      moved: () => this.go.adjust({ camera: this.camera.view }),
    });
    const hasResized = ({ clientWidth, clientHeight }) =>
      !same([clientWidth, clientHeight], this.camera.size);
    const observer = new ResizeObserver(([{ target }]) => hasResized(target) && this.go.adjust({}));
    observer.observe(byId("map"));
    const use = (tool) => {
      this.gestures.tool = tool;
      for (const name of ["select", "move"]) byId(`drag-${name}`).ariaPressed = name === tool;
    };
    for (const name of ["select", "move"]) {
      byId(`drag-${name}`).onclick = () => use(this.gestures.tool === name ? null : name);
    }
    // A finger must be free to scroll the page.
    use(matchMedia("(pointer: coarse)").matches ? null : "select");
  }

  #wireKeys() {
    const holder = byId("map");
    holder.onfocus = holder.onblur = () => this.canvas.show({ cursor: this.#announceCursor() });
    holder.onkeydown = (event) => {
      const { key, shiftKey } = event;
      const zoom = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP, 0: 0 }[key];
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (key in ARROWS) {
        const from = this.#cursor;
        this.#cursor = this.#beside(from, ARROWS[key]);
        if (shiftKey) this.#pick([from, this.#cursor], true);
        else this.go.adjust({ camera: this.camera.showing([this.#cursor]) });
      } else if (isPicking(key)) {
        this.#pick([this.#cursor], shiftKey, true);
      } else if (zoom !== undefined) {
        this.#zoom(zoom, [this.#cursor]);
      } else {
        return;
      }
      event.preventDefault();
    };
  }

  /** With `toggles`, a node that is added a second time is taken out. */
  #pick(nodes, adds, toggles = false) {
    this.go.pick({ nodes }, { adds, toggles, from: "map" });
  }

  /** Towards the middle of some nodes: by default those of the selection. */
  #zoom(factor, nodes = this.selection?.lit ?? []) {
    const { view } = this.camera;
    const [x, y] = [0, 1].map((axis) => {
      const along = nodes.map((node) => this.layout.centres[node][axis]);
      return (least(along) + greatest(along)) / 2;
    });
    // Nodes that lie far apart, as round a seam, have no middle worth zooming in on.
    const isNear = (node) => distance(this.layout.centres[node], [x, y]) <= 2;
    const towards = nodes.some(isNear) && { x, y };
    this.go.adjust({ camera: { ...view, ...towards, zoom: view.zoom * factor } });
  }

  /** The nearest node in a direction, or the same one at the map's rim. */
  #beside(node, [dx, dy]) {
    const [x0, y0] = this.layout.centres[node];
    const costs = this.layout.centres.map(([x, y]) => {
      const [along, aside] = [(x - x0) * dx + (y - y0) * dy, (x - x0) * dy - (y - y0) * dx];
      return along > 0.2 ? along + 2 * Math.abs(aside) : Infinity;
    });
    const cost = least(costs);
    return cost < Infinity ? costs.indexOf(cost) : node;
  }
}
