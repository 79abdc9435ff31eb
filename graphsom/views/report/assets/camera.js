// Which part of the map is in view. A `view` is the point in the middle of the picture, and a
// zoom that is 1 when the whole map just fits. Points of the layout are in widths of a cell.

const MOST_ZOOM = 40;

class Camera {
  constructor(holder, { centres, bounds }) {
    Object.assign(this, { holder, centres, bounds });
    const [[left, top], [right, bottom]] = bounds;
    this.home = { x: (left + right) / 2, y: (top + bottom) / 2, zoom: 1 };
    /** The width and height of the map, with a margin. */
    this.extent = [1.03 * (right - left), 1.03 * (bottom - top)];
    this.look(this.home);
  }

  /** Takes the nearest view that keeps the map in sight, at the holder's present size. */
  look({ x, y, zoom }) {
    const [[left, top], [right, bottom]] = this.bounds;
    zoom = clamp(zoom, 1, MOST_ZOOM);
    this.view =
      zoom > 1 ? { x: clamp(x, left, right), y: clamp(y, top, bottom), zoom } : this.home;
    /** The width and height of the picture in pixels. */
    this.size = [this.holder.clientWidth || 1, this.holder.clientHeight || 1];
    /** The width of a cell in pixels. Both axes have this scale, so cells keep their shape. */
    this.unit = zoom * least(this.size.map((side, axis) => side / this.extent[axis]));
  }

  pixelOf([x, y]) {
    const { view, unit, size } = this;
    return [size[0] / 2 + unit * (x - view.x), size[1] / 2 + unit * (y - view.y)];
  }

  pointAt([left, top]) {
    const { view, unit, size } = this;
    return [view.x + (left - size[0] / 2) / unit, view.y + (top - size[1] / 2) / unit];
  }

  /** Zooms by a factor, and brings the point that was at the pixel `from` to the pixel `to`. */
  move(from, to, factor = 1) {
    const [[x, y], [width, height]] = [this.pointAt(from), this.size];
    const zoom = clamp(this.view.zoom * factor, 1, MOST_ZOOM);
    const unit = (this.unit * zoom) / this.view.zoom;
    this.look({ x: x - (to[0] - width / 2) / unit, y: y - (to[1] - height / 2) / unit, zoom });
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
