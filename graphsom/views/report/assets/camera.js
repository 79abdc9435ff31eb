// Which part of the map is in view. A `view` is the point in the middle of the picture, and a
// zoom that is 1 when the whole map just fits. Points of the layout are in widths of a cell.

const MOST_ZOOM = 40;

class Camera {
  /** Cells are drawn `stretch` times as wide, for their height, as the layout has them. */
  constructor(holder, { centres, bounds }, stretch = 1) {
    const aspect = [Math.max(stretch, 1), Math.max(1 / stretch, 1)];
    Object.assign(this, { holder, centres, bounds, aspect });
    const [[left, top], [right, bottom]] = bounds;
    this.home = { x: (left + right) / 2, y: (top + bottom) / 2, zoom: 1 };
    /** The width and height of the map, with a margin. */
    this.extent = [right - left, bottom - top].map((side, axis) => 1.03 * side * aspect[axis]);
    holder.style.setProperty("--shape", this.extent[0] / this.extent[1]);
    holder.parentElement.classList.toggle("wide", this.extent[0] > 1.6 * this.extent[1]);
    this.look(this.home);
  }

  /** Takes the nearest view that keeps the map in sight, at the holder's present size. */
  look({ x, y, zoom }) {
    const [[left, top], [right, bottom]] = this.bounds;
    zoom = clamp(zoom, 1, MOST_ZOOM);
    this.view = zoom > 1 ? { x: clamp(x, left, right), y: clamp(y, top, bottom), zoom } : this.home;
    /** The width and height of the picture in pixels. */
    this.size = [this.holder.clientWidth || 1, this.holder.clientHeight || 1];
    /** The shorter side of a cell in pixels. */
    this.unit = zoom * least(this.size.map((side, axis) => side / this.extent[axis]));
    this.units = this.aspect.map((factor) => factor * this.unit);
  }

  pixelOf([x, y]) {
    const { view, units, size } = this;
    return [size[0] / 2 + units[0] * (x - view.x), size[1] / 2 + units[1] * (y - view.y)];
  }

  pointAt([left, top]) {
    const { view, units, size } = this;
    return [view.x + (left - size[0] / 2) / units[0], view.y + (top - size[1] / 2) / units[1]];
  }

  /** Zooms by a factor, and brings the point that was at the pixel `from` to the pixel `to`. */
  move(from, to, factor = 1) {
    const [[x, y], [width, height]] = [this.pointAt(from), this.size];
    const zoom = clamp(this.view.zoom * factor, 1, MOST_ZOOM);
    const [wide, high] = this.units.map((unit) => (unit * zoom) / this.view.zoom);
    this.look({ x: x - (to[0] - width / 2) / wide, y: y - (to[1] - height / 2) / high, zoom });
  }

  /** A view of all these nodes: the present one, or else one that is zoomed in no further. */
  showing(nodes) {
    const [xs, ys] = [0, 1].map((axis) => nodes.map((node) => this.centres[node][axis]));
    const ends = [xs, ys].map((along) => [least(along) - 0.5, greatest(along) + 0.5]);
    const [first, last] = [this.pointAt([0, 0]), this.pointAt(this.size)];
    const isSeen = ([low, high], axis) => first[axis] <= low && high <= last[axis];
    if (!nodes.length || ends.every(isSeen)) return this.view;
    const fits = ends.map(([low, high], axis) => (last[axis] - first[axis]) / (high - low));
    return { x: sum(ends[0]) / 2, y: sum(ends[1]) / 2, zoom: this.view.zoom * least([1, ...fits]) };
  }
}
