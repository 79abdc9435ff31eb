// What the timeline and the history share: lanes over one axis, a span of it that is in view, and
// what the buttons, the pointer and the keys do. The axis counts frames, or even steps of time.

const FEWEST_FRAMES = 8;
const AXIS_HEIGHT = 20;
const [NAME_FONT, NAME_LINE] = [`12px ${FONT}`, 13];

/**
 * A subclass has a `length`, perhaps a `clock`, the `start` of the reader's state, and:
 * - `lanes()`: each with a `name`, a `height`, `draw(context, box)`, and perhaps `scale` and `ink`;
 * - `drawUnder(context, box)`, `drawOver(context, box)` and `legend()`;
 * - `framesOf(selection)`, as Runs, `summary()`, and `spanName(span)`;
 * - `factsAt(frame, lane)`, `pickAt(frame, lane)` and `pickOf(span)`.
 */
class Strip {
  /** The frame and lane that the keyboard is on, and the frame from which it extends a stretch. */
  #cursor;
  #lane = 0;
  #anchor;

  constructor(data, go) {
    Object.assign(this, data, { go, holder: byId("timeline"), canvas: byId("lanes") });
    this.canvas.drawing = this; // For the browser's console, and for tests.
    this.#wireButtons();
    this.#wirePointer();
    this.#wireKeys();
    new ResizeObserver(() => this.state && this.#redraw()).observe(this.holder);
  }

  show(state, selection, paths) {
    Object.assign(this, { state, selection, paths, selected: this.framesOf(selection) });
    this.#redraw();
    const [from, to] = state.span;
    const slider = byId("span-place");
    slider.disabled = to - from >= this.length;
    slider.value = (100 * from) / (this.length - (to - from) || 1);
    byId("span-selection").disabled = !this.selected?.size;
    byId("time-status").value = this.summary();
    this.#tell(this.holder.matches(":focus-visible") ? this.#cursor : undefined);
  }

  /** The span in which to see a selection: the present one, if it shows well enough in it. */
  showing(selection, [from, to]) {
    const frames = this.framesOf(selection);
    if (!frames?.size) return [from, to];
    const [first, stop] = [frames.firsts[0], frames.stops.at(-1)];
    if (frames.firsts.length === 1) {
      const shows = from <= first && stop <= to && stop - first > (to - from) / 100;
      return shows ? [from, to] : this.#around(first, stop, Math.max(stop - first, 20));
    }
    const isSeen = frames.firsts.some((own, run) => own < to && frames.stops[run] > from);
    return isSeen ? [from, to] : this.#within(first - (to - from) / 4, to - from);
  }

  /** How many frames away a pointer still means a narrow mark. A finger is less exact. */
  get slack() {
    return (matchMedia("(pointer: coarse)").matches ? 10 : 3) / this.box.perFrame;
  }

  #around(first, stop, margin) {
    return this.#within(first - margin, stop - first + 2 * margin);
  }

  #within(from, size) {
    size = Math.round(clamp(size, Math.min(FEWEST_FRAMES, this.length), this.length));
    from = Math.round(clamp(from, 0, this.length - size));
    return [from, from + size];
  }

  /**
   * Gives the names and scales the room that they need. On a phone, names stand above the lanes.
   */
  #layOut(width) {
    const [lanes, isNarrow] = [this.lanes(), width < 560];
    const scales = greatest([0, ...lanes.map(({ scale }) => scale?.width ?? 0)]);
    const needs = lanes.map(({ name, scale }) => widthOf(name, NAME_FONT) + (scale ? scales : 0));
    const widest = Math.max(0.22 * width, scales + 60);
    // In steps, so that the lanes seldom shift while the reader moves along them.
    const left = 16 * Math.ceil((isNarrow ? scales : Math.min(greatest(needs) + 8, widest)) / 16);
    let top = 0;
    this.placed = lanes.map((lane) => {
      const room = isNarrow ? width - left : left - 6 - (lane.scale ? scales : 0);
      const lines = wrapped(lane.name, NAME_FONT, room);
      const above = isNarrow ? NAME_LINE * lines.length + 1 : 0;
      const height = Math.max(lane.height, isNarrow ? 0 : NAME_LINE * lines.length + 3);
      const nameTop = isNarrow ? top + 2 : top + (height - NAME_LINE * lines.length) / 2;
      const place = { top: top + above, height, nameTop, nameLeft: isNarrow ? left : 0 };
      top += above + height;
      return { ...lane, ...place, lines };
    });
    const place = { left, top: 0, width: width - left - 8, height: top };
    this.box = boxOf(place, this.state.span, this.clock);
    return [width, top + AXIS_HEIGHT];
  }

  #redraw() {
    this.size = this.#layOut(this.holder.clientWidth);
    this.canvas.style.height = `${this.size[1]}px`;
    this.#draw(contextOf(this.canvas, ...this.size));
  }

  #draw(context) {
    const { box, placed } = this;
    this.drawUnder(context, box);
    for (const { top, height, draw } of placed) {
      draw(context, { ...box, top, height });
      context.fillStyle = GRID;
      context.fillRect(0, top + height - 0.5, this.size[0], 1);
    }
    drawGaps(context, box);
    this.drawOver(context, box);
    for (const { lines, nameLeft, nameTop, ink = this.colours.ink } of placed) {
      lines.forEach((line, at) => {
        const y = nameTop + NAME_LINE * at;
        context.fillStyle = "white";
        if (nameLeft) context.fillRect(nameLeft, y, widthOf(line, NAME_FONT) + 2, NAME_LINE - 1);
        Object.assign(context, { textAlign: "left", font: NAME_FONT, fillStyle: ink });
        context.fillText(line, nameLeft, y + NAME_LINE / 2);
      });
    }
  }

  /** Marks a frame, and says beside it what is known there. Without one, takes both away. */
  #tell(frame, anchor = frame) {
    const [{ box, size }, mark, tip] = [this, byId("time-cursor"), byId("time-tip")];
    mark.hidden = tip.hidden = frame === undefined || frame < box.from || frame >= box.to;
    if (mark.hidden) return;
    const left = xOf(box, Math.min(frame, anchor));
    const width = xOf(box, Math.max(frame, anchor) + 1, true) - left;
    Object.assign(mark.style, {
      left: `${left}px`,
      width: `${width}px`,
      height: `${box.height}px`,
    });
    const [title, ...pairs] = this.factsAt(frame, this.placed[this.#lane]);
    tip.replaceChildren(element("strong", {}, title), facts(pairs));
    const [x, room] = [xOf(box, frame + 0.5), size[0] - tip.offsetWidth];
    tip.style.left = `${clamp(x < size[0] / 2 ? x + 14 : x - 14 - tip.offsetWidth, 0, room)}px`;
  }

  #pick(pick, how) {
    if (pick) this.go.pick(pick, { from: "timeline", ...how });
  }

  #pickStretch(one, other, how) {
    const span = [Math.min(one, other), Math.max(one, other) + 1];
    this.#pick(this.pickOf(span), { span: this.state.span, ...how });
  }

  #zoom(factor, frame = sum(this.state.span) / 2) {
    const [from, to] = this.state.span;
    this.go.adjust({ span: this.#within(frame - (frame - from) / factor, (to - from) / factor) });
  }

  #wireButtons() {
    const { go } = this;
    const size = () => this.state.span[1] - this.state.span[0];
    // One stretch that is selected and in view stays in view.
    const zoom = (factor) => {
      const [[from, to], { firsts = [], stops } = {}] = [this.state.span, this.selected];
      const middle = firsts.length === 1 ? (firsts[0] + stops[0]) / 2 : NaN;
      this.#zoom(factor, from <= middle && middle < to ? middle : undefined);
    };
    byId("span-in").onclick = () => zoom(2);
    byId("span-out").onclick = () => zoom(1 / 2);
    byId("span-all").onclick = () => go.adjust({ span: [0, this.length] });
    byId("span-selection").onclick = () => {
      const [first, stop] = [this.selected.firsts[0], this.selected.stops.at(-1)];
      go.adjust({ span: this.#around(first, stop, (stop - first) / 10) });
    };
    byId("span-place").oninput = ({ target }) =>
      go.adjust({ span: this.#within((target.value / 100) * (this.length - size()), size()) });
    wireSaving("save-timeline", this.colours.ink, () => {
      const subtitle = this.spanName(this.state.span);
      const states = (this.states?.all ?? []).map(({ colour, ink, name, traits }, state) => {
        return { colour, ink, mark: String(state), name: traits ? `${name}: ${traits}` : name };
      });
      const legend = [this.segments && { title: "States", entries: states }, ...this.legend()];
      return {
        words: ["timeline", this.selection?.name, subtitle],
        subtitle,
        selection: this.selection,
        legend: legend.filter(Boolean),
        size: this.size,
        draw: (context) => this.#draw(context),
      };
    });
  }

  #wirePointer() {
    const { holder } = this;
    const frameOf = ({ clientX }) => frameAt(this.box, clientX - holder.getBoundingClientRect().x);
    const follow = (event) => {
      const y = event.clientY - holder.getBoundingClientRect().y;
      const lane = this.placed.findIndex(({ top, height }) => y < top + height);
      this.#lane = lane < 0 ? this.placed.length - 1 : lane;
      this.#tell(frameOf(event), frameOf(down ?? event));
    };
    let down;
    holder.onpointerdown = (event) => {
      if (event.button) return;
      follow((down = event));
      holder.setPointerCapture(event.pointerId);
    };
    holder.onpointermove = (event) => this.box && follow(event);
    holder.onpointerup = (event) => {
      if (!down) return;
      const adds = isAdding(event);
      this.#cursor = frameOf(event);
      if (Math.abs(event.clientX - down.clientX) < LEAST_DRAG) {
        this.#pick(this.pickAt(this.#cursor, this.placed[this.#lane]), { adds });
      } else {
        this.#pickStretch(frameOf(down), this.#cursor, { adds });
      }
      down = undefined;
    };
    holder.onpointercancel =
      holder.onpointerleave =
      holder.onblur =
        () => this.box && this.#tell((down = undefined));
    holder.onwheel = (event) => {
      const [from, to] = this.state.span;
      if (event.ctrlKey) {
        this.#zoom(event.deltaY < 0 ? 1.25 : 0.8, frameOf(event));
      } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
        const shift = event.deltaX / this.box.perFrame;
        this.go.adjust({ span: this.#within(from + shift, to - from) });
      } else {
        return;
      }
      event.preventDefault();
    };
  }

  #wireKeys() {
    this.holder.onkeydown = (event) => {
      const { key, shiftKey } = event;
      const [from, to] = this.state.span;
      const zoom = { "+": 2, "=": 2, "-": 1 / 2, 0: 1 / this.length }[key];
      const [across, down] = ARROWS[key] ?? [];
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      const before = (this.#cursor = clamp(this.#cursor ?? from, from, to - 1));
      this.#lane = clamp(this.#lane + (down ?? 0), 0, this.placed.length - 1);
      if (across) {
        const step = across * Math.ceil((to - from) / 50);
        const cursor = (this.#cursor = clamp(before + step, 0, this.length - 1));
        const again = this.#anchor !== undefined;
        this.#anchor = shiftKey ? (this.#anchor ?? before) : undefined;
        const shift = cursor < from || cursor >= to ? step : 0;
        const span = this.#within(from + shift, to - from);
        if (shiftKey) this.#pickStretch(this.#anchor, cursor, { again, span });
        else this.go.adjust({ span });
      } else if (down && this.placed[0].row >= 0) {
        this.#tell(before);
      } else if (isPicking(key)) {
        this.#pick(this.pickAt(before, this.placed[this.#lane]), { adds: shiftKey });
      } else if (zoom) {
        this.#zoom(zoom, before);
      } else {
        return;
      }
      event.preventDefault();
    };
  }
}
