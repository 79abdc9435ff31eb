// Ties the controls, the panel and the canvas together.

const TYPING_PAUSE = 150;

class Report {
  /** What the reader has picked: any of `node`, `stays` (a path) and `lit` (a set of nodes). */
  #focus = {};
  #latest;

  constructor(content, canvas) {
    this.canvas = canvas;
    this.colours = content.colours;
    this.layers = new LayerMenu(content, () => this.#draw());
    this.edges = new Edges(content, () => this.#showEdges());
    this.records = content.records && new Records(content.records);
    const go = {
      home: () => this.home(),
      node: (node) => this.#show(() => this.#nodeView(node)),
      entry: (entry) => this.#show(async () => this.#entryView(entry), { reveal: true }),
    };
    this.panel = new Panel({ ...this, items: content.items, go });
    canvas.onPick(go.node);
    let typing;
    byId("search")?.addEventListener("input", () => {
      clearTimeout(typing);
      document.body.ariaBusy = true;
      typing = setTimeout(() => this.#show(() => this.#homeView()), TYPING_PAUSE);
    });
  }

  /** Back to the search's results, or from those to the start. */
  home() {
    if (this.#focus.searched) byId("search").value = "";
    return this.#show(() => this.#homeView());
  }

  /** The filter's edges take the place of a node's own, a path or a search. */
  #showEdges() {
    if (Object.keys(this.#focus).length === 0) return this.#draw();
    if (this.records) byId("search").value = "";
    return this.home();
  }

  async #draw() {
    document.body.ariaBusy = true;
    const { canvas, edges } = this;
    const { node, stays, lit } = this.#focus;
    const scale = clamp(canvas.unit / 36, 0.45, 1.2);
    const passing = edges.filtered();
    let [lines, dots] = [[], []];
    if (stays) {
      [lines, dots] = this.#path(stays, scale);
    } else if (node !== undefined && edges.learned) {
      const own = ["source", "target"].flatMap((end) => edges.with(end, node).slice(0, STRONGEST));
      lines = edges.lines(
        own.sort((a, b) => a - b),
        1.2,
        "count",
      );
    } else if (!lit) {
      lines = edges.lines(passing, scale);
    }
    this.#paint(stays ? 0.8 : lines.length ? 0.5 : 0, lit);
    canvas.drawLines(lines);
    canvas.drawDots(dots);
    canvas.outline(node);
    await canvas.view.ready;
    document.body.ariaBusy = false;
  }

  /** Of views that are made at the same time, the last asked for is shown. */
  async #show(makeView, { reveal } = {}) {
    document.body.ariaBusy = true;
    const making = (this.#latest = makeView());
    const { parts, ...focus } = await making;
    if (making !== this.#latest) return;
    this.#focus = focus;
    byId("panel").replaceChildren(...parts.filter(Boolean));
    byId("panel").scrollTop = 0;
    if (reveal) byId("map").scrollIntoView({ block: "nearest" });
    await this.#draw();
  }

  async #homeView() {
    const text = byId("search")?.value.trim();
    if (!text) return { parts: this.panel.home(await this.records?.some()) };
    const entries = await this.records.search(text);
    const lit = new Set();
    for (const entry of entries) for (const [node] of entry.stays) lit.add(node);
    return { parts: this.panel.matches(entries), lit, searched: true };
  }

  async #nodeView(node) {
    return { parts: this.panel.node(node, await this.records?.at(node)), node };
  }

  #entryView(entry) {
    const [parts, stays] = [this.panel.entry(entry), entry.stays];
    const [[node]] = stays;
    return this.records.ofSequences ? { parts, stays } : { parts, node, lit: new Set([node]) };
  }

  /** The chosen layer, paled by this much so that lines stand out, and more where not `lit`. */
  #paint(paleness, lit) {
    const layer = this.layers.chosen;
    const nodes = Array.from({ length: this.canvas.size }, (_, node) => node);
    const palenessOf = (node) => (lit && !lit.has(node) ? 0.85 : paleness);
    const fills = nodes.map((node) => paled(layer.fill(node), palenessOf(node)));
    const marks = layer.marks.map((mark) => ({
      ...mark,
      ground: fills[mark.node],
      ink: palenessOf(mark.node) ? this.colours.ink : mark.ink,
    }));
    const tips = nodes.map((node) => `Node ${node} · ${layer.name}: ${layer.text(node)}`);
    // Within a region of one colour, a lighter rim still shows each node.
    const rims = layer.codes
      ? nodes.map((node) => paled(layer.fill(node), 0.3 + 0.7 * palenessOf(node)))
      : fills;
    this.canvas.paint({
      fills,
      rims,
      tips,
      groups: layer.codes,
      marks: this.#focus.stays ? [] : marks,
    });
    const time = this.#focus.stays && [
      quiet("The path, in time."),
      rampLegend(this.colours.time, "start", "end"),
    ];
    byId("legend").replaceChildren(
      ...(time || []).flat(),
      quiet(layer.about),
      ...layer.legend(paleness),
    );
  }

  /** A line for each different step and a dot for each node, coloured by their last time. */
  #path(stays, scale) {
    const [lines, dots] = [new Map(), new Map()];
    const total = stays.reduce((sum, stay) => sum + stay[1], 0);
    let [time, longest] = [0, 1];
    stays.forEach(([node, frames], step) => {
      const colour = shade(this.colours.time, time / total);
      const from = stays[step - 1]?.[0];
      if (step) lines.set(`${from} ${node}`, { from, to: node, colour, head: true });
      const sum = frames + (dots.get(node)?.frames ?? 0);
      dots.set(node, { node, colour, frames: sum });
      [time, longest] = [time + frames, Math.max(longest, sum)];
    });
    const width = clamp(20 / Math.sqrt(lines.size), 0.6, 2.4);
    const size = (dot) => 6 + 14 * scale * Math.sqrt(dot.frames / longest);
    dots.get(stays[0][0]).rim = this.colours.ink;
    return [
      [...lines.values()].slice(-MOST_EDGES_DRAWN).map((line) => ({ ...line, width })),
      [...dots.values()].map((dot) => ({ ...dot, size: size(dot) })),
    ];
  }
}

const content = JSON.parse(await unpack(byId("content")));
await new Report(content, await Canvas.open(byId("map"), content)).home();
