// What a mouse, a pen or fingers do on the map: hover, tap, drag, pinch, and Ctrl with the wheel.

const LEAST_DRAG = 5;
const WHEEL_PAUSE = 150;

class Gestures {
  /** The pixel of each pointer that is down, by its id. */
  #pointers = new Map();
  /** The gesture under way: its `start`, and its `kind`, which is "tap" until the pointer moves. */
  #gesture;
  #tool = null;
  #wheelPause;

  /**
   * `on` has `tap(node, adds)` and `area(nodes, adds)` for picks, and `tip(node, point)` for the
   * tooltip. `moving()` follows each small move of the camera, and `moved()` the last one.
   */
  constructor(holder, camera, layout, on) {
    Object.assign(this, { holder, camera, layout, on });
    holder.onpointerdown = (event) => this.#down(event);
    holder.onpointermove = (event) => this.#move(event);
    holder.onpointerup = holder.onpointercancel = (event) => this.#up(event);
    holder.onpointerleave = () => this.hideTip();
    holder.onwheel = (event) => this.#wheel(event);
  }

  /** What dragging does: "select", "move", or with null nothing, so a finger scrolls the page. */
  get tool() {
    return this.#tool;
  }

  set tool(name) {
    this.#tool = name;
    this.holder.style.touchAction = name ? "none" : "pan-x pan-y";
  }

  hideTip() {
    byId("map-tip").hidden = true;
  }

  #down(event) {
    if (event.button) return;
    const start = this.#pixelOf(event);
    this.#pointers.set(event.pointerId, start);
    this.holder.setPointerCapture(event.pointerId);
    this.#gesture = { start, kind: this.#pointers.size > 1 ? "pinch" : "tap" };
    byId("map-area").hidden = true;
    this.hideTip();
  }

  #move(event) {
    const [pixel, gesture] = [this.#pixelOf(event), this.#gesture];
    let last = this.#pointers.get(event.pointerId);
    if (!last) return this.#showTip(pixel);
    this.#pointers.set(event.pointerId, pixel);
    if (gesture.kind === "tap") {
      if (distance(pixel, gesture.start) < LEAST_DRAG) return;
      [gesture.kind, last] = [this.#tool, gesture.start];
    }
    if (gesture.kind === "select") return this.#showArea(gesture.start, pixel);
    if (!gesture.kind) return;
    // In a pinch, the other finger stays on its point of the map.
    const other = [...this.#pointers.values()].find((own) => own !== pixel);
    if (!other) this.camera.move(last, pixel);
    else {
      const [from, to] = [last, pixel].map(([x, y]) => [(x + other[0]) / 2, (y + other[1]) / 2]);
      this.camera.move(from, to, (distance(pixel, other) || 1) / (distance(last, other) || 1));
    }
    this.on.moving();
  }

  #up(event) {
    if (!this.#pointers.delete(event.pointerId) || this.#pointers.size) return;
    const [{ start, kind }, pixel] = [this.#gesture, this.#pixelOf(event)];
    const adds = isAdding(event);
    byId("map-area").hidden = true;
    if (kind === "move" || kind === "pinch") this.on.moved();
    if (event.type === "pointercancel") return;
    if (kind === "select") this.on.area(this.#nodesBetween(start, pixel), adds);
    const node = kind === "tap" ? this.#nodeAt(pixel) : undefined;
    if (node !== undefined) this.on.tap(node, adds);
  }

  /** Only with Ctrl, so that the wheel still scrolls the page. A touchpad's pinch comes so too. */
  #wheel(event) {
    if (!event.ctrlKey) return;
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === event.DOM_DELTA_PIXEL ? 1 : 40);
    const pixel = this.#pixelOf(event);
    this.camera.move(pixel, pixel, Math.exp(-pixels / 540));
    this.on.moving();
    clearTimeout(this.#wheelPause);
    this.#wheelPause = setTimeout(this.on.moved, WHEEL_PAUSE);
  }

  /** The tooltip lies on the side of the pointer that has more room. */
  #showTip([x, y]) {
    const [tip, node] = [byId("map-tip"), this.#nodeAt([x, y])];
    tip.hidden = node === undefined;
    if (tip.hidden) return;
    const [width] = this.camera.size;
    const [left, right] = x < width / 2 ? [`${x + 14}px`, ""] : ["", `${width - x + 14}px`];
    Object.assign(tip.style, { left, right, top: `${y}px` });
    tip.textContent = this.on.tip(node, this.camera.pointAt([x, y]));
  }

  #showArea([x0, y0], [x1, y1]) {
    const [[width, height], { style }] = [this.camera.size, byId("map-area")];
    const gaps = [Math.min(y0, y1), width - Math.max(x0, x1)];
    gaps.push(height - Math.max(y0, y1), Math.min(x0, x1));
    style.inset = gaps.map((gap) => `${Math.max(gap, 0)}px`).join(" ");
    byId("map-area").hidden = false;
  }

  #pixelOf({ clientX, clientY }) {
    const { left, top } = this.holder.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  /** The nearest node, unless the pixel is well outside its cell. */
  #nodeAt(pixel) {
    const [{ centres, cell }, point] = [this.layout, this.camera.pointAt(pixel)];
    const gaps = centres.map((centre) => distance(centre, point));
    const gap = least(gaps);
    return gap <= Math.hypot(...cell[0]) ? gaps.indexOf(gap) : undefined;
  }

  /** The nodes in view whose centres are in the rectangle with these two corners. */
  #nodesBetween(...pixels) {
    const inView = (pixel) => pixel.map((at, axis) => clamp(at, 0, this.camera.size[axis]));
    const [[x0, y0], [x1, y1]] = pixels.map((pixel) => this.camera.pointAt(inView(pixel)));
    const inside = ([x, y]) => (x - x0) * (x - x1) <= 0 && (y - y0) * (y - y1) <= 0;
    return this.layout.centres.flatMap((centre, node) => (inside(centre) ? node : []));
  }
}
