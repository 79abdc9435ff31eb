// The map's edges: the filter over all of them, and those of one node.

const MOST_EDGES_DRAWN = 10_000;
const MOST_HEADS = 2500;

class Edges {
  #ranked = {};

  constructor({ edges, colours, layout }, onChange) {
    Object.assign(this, edges, { ramp: colours.edges, nodes: layout.centres.length });
    this.all = edges.source.map((_, edge) => edge);
    this.menu = Object.assign(byId("edge-measure"), { onchange: onChange });
    this.slider = Object.assign(byId("edge-share"), { oninput: onChange });
    // Edges that no data made share their node's weight equally, so their length says more.
    const measures = edges.learned ? ["weight", "count", "length"] : ["length", "weight"];
    this.menu.append(...measures.map((name) => element("option", {}, name)));
    byId("edge-controls").hidden = !edges.total;
    if (edges.learned) this.#showLegible(layout.centres);
  }

  /** Set the filter to as many edges as stay legible, which is fewer if they are long. */
  #showLegible(centres) {
    let [ink, shown] = [Math.min(1.5 * this.nodes, 1500), 0];
    for (const edge of this.#rankedBy(this.menu.value)) {
      const [from, to] = [centres[this.source[edge]], centres[this.target[edge]]];
      ink -= Math.hypot(to[0] - from[0], to[1] - from[1]);
      if (ink < 0) break;
      shown++;
    }
    this.slider.value = 100 * Math.cbrt(shown / this.#most);
  }

  /** The edges that pass the filter, the strongest first. */
  filtered() {
    const measure = this.menu.value;
    const [values, ranked] = [this[measure], this.#rankedBy(measure)];
    // The cube gives most of the slider's way to the few strong edges.
    let shown = Math.ceil(this.#most * (this.slider.value / 100) ** 3);
    const limit = values[ranked[shown - 1]];
    while (shown && shown < this.#most && values[ranked[shown]] === limit) shown++;
    const bound = shown ? `, ${measure} ${measure === "length" ? "≤" : "≥"} ${limit}` : "";
    byId("edge-status").value = `${whole(shown)} of ${whole(this.total)}${bound}`;
    return ranked.slice(0, shown);
  }

  /** The edges whose `end`, "source" or "target", is this node, the strongest first. */
  with(end, node) {
    return this.all.filter((edge) => this[end][edge] === node);
  }

  /** What the canvas draws for edges that are ranked by a measure. */
  lines(ranked, scale, measure = this.menu.value) {
    const values = this[measure];
    const lines = ranked.map((edge, rank) => {
      const level = measure === "length" ? 0.6 : Math.sqrt(values[edge] / values[ranked[0]]) || 0;
      const bold = rank < Math.min(3 * this.nodes + 20, MOST_HEADS) || !this.learned;
      return {
        from: this.source[edge],
        to: this.target[edge],
        colour: shade(this.ramp, 0.45 + 0.55 * level),
        width: bold ? scale * (0.4 + 2.4 * level ** 2) : 0.5,
        alpha: bold ? 1 : clamp(500 / ranked.length, 0.05, 0.5),
        head: bold && this.learned,
        bent: this.learned,
      };
    });
    return lines.reverse();
  }

  describe(edge) {
    if (!this.learned) return `length ${figure(this.length[edge])}`;
    return `${whole(this.count[edge])}× · ${figure(Number((100 * this.weight[edge]).toPrecision(2)))}%`;
  }

  #rankedBy(measure) {
    const [values, sign] = [this[measure], measure === "length" ? 1 : -1];
    return (this.#ranked[measure] ??= [...this.all].sort((a, b) => sign * (values[a] - values[b])));
  }

  get #most() {
    return Math.min(this.all.length, MOST_EDGES_DRAWN);
  }
}
