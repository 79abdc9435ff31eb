// The nodes of a field's map, each as a picture of its field. `patterns` in layers.py describes
// them.

/** A layer that has a `picture` in each cell, framed by the colour of the node's group if any. */
class PatternLayer {
  #pictures = [];
  name = "Pattern";
  section = "Map";

  /** `cells` are the layers of the field's columns. */
  constructor(patterns, cells, frames, layout) {
    Object.assign(this, patterns, { cells, frames, layout });
    const corners = layout.cell.length;
    /** The width and height of a picture that fits in a square, a hexagon or a disc. */
    this.room = corners === 4 ? [0.94, 0.9] : corners === 6 ? [0.94, 0.58] : [0.58, 0.58];
    const aspect = clamp(this.columns[0].length / this.columns.length, 1 / 4, 4);
    /** How much wider than high a cell must be drawn, for the field to keep its shape. */
    this.stretch = (aspect * this.room[1]) / this.room[0];
  }

  /** The colour of its frame. */
  fill(node) {
    return this.frames?.fill(node) ?? "#ffffff";
  }

  #value(node, column) {
    return this.cells[column].values[node] - this.origins[column];
  }

  /** The place in the field that lies at a point of the layout, and the node's value there. */
  text(node, point) {
    const { columns, room, low, high } = this;
    const [x, y] = [columns[0].length, columns.length].map((count, axis) =>
      Math.floor(count * (0.5 + (point?.[axis] - this.layout.centres[node][axis]) / room[axis])),
    );
    const column = columns[y]?.[x];
    if (!(column >= 0)) return this.title;
    return `${figure(this.#value(node, column), high - low)} at ${this.cells[column].name}`;
  }

  legend() {
    const { title, ramp, low, high, axes } = this;
    const [up, across] = axes.map(([name, marks]) => `${name} ${marks[0]} to ${marks.at(-1)}`);
    const note = `${title}. Each shows ${across} from left to right, and ${up} from bottom to top.`;
    return {
      title: this.name,
      note,
      ramp,
      ends: [low, high].map((end) => figure(end, high - low)),
    };
  }

  /** A canvas with a pixel for each cell of the field. */
  picture(node) {
    if (this.#pictures[node]) return this.#pictures[node];
    const { columns, ramp, masked, low, high } = this;
    const canvas = element("canvas", { className: "pattern", role: "img" });
    const context = contextOf(canvas, columns[0].length, columns.length, 1);
    const image = context.createImageData(canvas.width, canvas.height);
    const pixels = new DataView(image.data.buffer);
    columns.flat().forEach((column, at) => {
      const level = column >= 0 && (this.#value(node, column) - low) / (high - low);
      const colour = column < 0 ? masked : shade(ramp, level || 0);
      pixels.setUint32(4 * at, parseInt(`${colour.slice(1)}ff`, 16));
    });
    context.putImageData(image, 0, 0);
    canvas.ariaLabel = `The pattern of node ${node}`;
    return (this.#pictures[node] = canvas);
  }

  /** A node's picture for the panel, with its coordinates and its scale. */
  chart(node) {
    const [up, across] = this.axes.map(([name, marks]) => {
      const texts = [marks[0], name, marks.at(-1)].map((text) => element("span", {}, text));
      return element("div", { className: "ends" }, texts);
    });
    const { ramp, ends } = this.legend();
    return [
      element("div", { className: "field" }, up, this.picture(node), across),
      legendPart({ note: this.title, ramp, ends }),
    ];
  }
}
