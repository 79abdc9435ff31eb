// The map's edges: the filter over all of them, and those of one node.

const MOST_EDGES_DRAWN = 10_000;
const MOST_HEADS = 2500;
const STRONGEST = 6;

class Edges {
  #ranked = {};

  constructor({ edges, colours, layout }) {
    Object.assign(this, edges, {
      colours,
      centres: layout.centres,
      all: upTo(edges.source.length),
    });
    // Edges that no data made share their node's weight equally, so their length says more.
    this.measures = edges.learned ? ["weight", "count", "length"] : ["length", "weight"];
  }

  /** The slider's first place: as many edges as stay legible, and a tree or its like whole. */
  get legible() {
    const nodes = this.centres.length;
    if (this.ofLattice || !this.total) return 0;
    if (!this.learned && this.total <= 3 * nodes) return 100;
    let [ink, shown] = [Math.min(1.5 * nodes, 1500), 0];
    for (const edge of this.#rankedBy(this.measures[0])) {
      ink -= distance(this.centres[this.source[edge]], this.centres[this.target[edge]]);
      if (ink < 0) break;
      shown++;
    }
    return Math.round(100 * Math.cbrt(shown / this.#most));
  }

  /** The `lines` of the edges that pass the filter, a `status` that counts them, and a `legend`. */
  filtered(measure, share, scale) {
    const [values, ranked] = [this[measure], this.#rankedBy(measure)];
    // The cube gives most of the slider's way to the few strong edges.
    let shown = Math.ceil(this.#most * (share / 100) ** 3);
    const limit = values[ranked[shown - 1]];
    while (shown && shown < this.#most && values[ranked[shown]] === limit) shown++;
    const bound = shown ? `, ${measure} ${measure === "length" ? "≤" : "≥"} ${limit}` : "";
    const lines = ranked.slice(0, shown).map((edge, rank) => {
      const level = measure === "length" ? 0.6 : Math.sqrt(values[edge] / values[ranked[0]]) || 0;
      const bold = rank < Math.min(3 * this.centres.length + 20, MOST_HEADS) || !this.learned;
      return {
        ...this.#line(edge),
        colour: shade(this.colours.edges, 0.45 + 0.55 * level),
        width: bold ? scale * (0.4 + 2.4 * level ** 2) : 0.5,
        alpha: bold ? 1 : clamp(500 / shown, 0.05, 0.5),
        head: bold && this.directed && MIDWAY,
      };
    });
    const status = `${whole(shown)} of ${whole(this.total)}${bound}`;
    const wider = measure === "length" ? "" : ` Wider lines have a greater ${measure}.`;
    const legend = shown ? [{ title: "Edges", note: `${status}.${wider}` }] : [];
    return { lines: lines.reverse(), status, legend };
  }

  /**
   * The same for a node's strongest edges out and in, and its self-loop. So that they stay apart,
   * they start at the rim of its cell, and have their heads at the far end.
   */
  around(node, scale) {
    const [out, into] = [this.from(node), this.directed ? this.into(node) : []];
    const [shownOut, shownIn] = [out, into].map((edges) => edges.slice(0, STRONGEST));
    const most = Math.max(1, ...[...shownOut, ...shownIn].map((edge) => this.count[edge]));
    const line = (colour, head) => (edge) => ({
      ...this.#line(edge),
      colour,
      width: scale * (this.learned ? 1.2 + (2 * this.count[edge]) / most : 2),
      head: this.directed && head,
      inset: 0.25,
    });
    const lines = [
      ...shownIn.map(line(this.colours.in, 0.25)),
      ...shownOut.map(line(this.colours.out, 0.85)),
    ];
    const entry = (name, colour) => ({ name, colour, isLine: true });
    const entries = this.directed
      ? [entry("out of it", this.colours.out), entry("into it", this.colours.in)]
      : [entry("to another node", this.colours.out)];
    const status = `${lines.length} of this node's ${whole(out.length + into.length)}`;
    if (this.loops.count[node]) {
      lines.push({ from: node, to: node, colour: this.colours.ink, width: 1.6 * scale });
      entries.push(entry("staying on it (self-loop)", this.colours.ink));
    }
    return { lines, status, legend: [{ title: `Edges of node ${node}`, entries }] };
  }

  /** The strongest first. An edge that runs both ways is from either end. */
  from(node) {
    const isOwn = (edge) =>
      this.source[edge] === node || (!this.directed && this.target[edge] === node);
    return this.all.filter(isOwn);
  }

  into(node) {
    return this.all.filter((edge) => this.target[edge] === node);
  }

  farEnd(edge, node) {
    return this.source[edge] === node ? this.target[edge] : this.source[edge];
  }

  /** A long straight line would hide the shorter ones in its row. */
  #line(edge) {
    const [from, to] = [this.source[edge], this.target[edge]];
    const isLong = distance(this.centres[from], this.centres[to]) > 1.5;
    return { from, to, bent: Number(this.directed || isLong) };
  }

  #rankedBy(measure) {
    const [values, sign] = [this[measure], measure === "length" ? 1 : -1];
    return (this.#ranked[measure] ??= [...this.all].sort((a, b) => sign * (values[a] - values[b])));
  }

  get #most() {
    return Math.min(this.all.length, MOST_EDGES_DRAWN);
  }
}
