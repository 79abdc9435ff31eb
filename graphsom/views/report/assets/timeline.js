// The sequences in time, one after another: a lane for each column, the states, the nodes and the
// novelty, with the alarms and the reader's selection across them.

const FEWEST_FRAMES = 8;
const FIRST_COLUMNS = 4;
const FIRST_SEQUENCES = 12;
const AXIS_HEIGHT = 20;

class TimelineView {
  /** The frame that the keyboard is on, and the one from which it extends a stretch. */
  #cursor;
  #anchor;

  constructor(data, go) {
    Object.assign(this, data, { go, holder: byId("timeline"), canvas: byId("lanes") });
    const { firstFrames, listed } = this.records;
    this.length = firstFrames[listed];
    const isLog = this.timeline.states || this.alarms || this.timeline.clock?.rises;
    /** What the reader sees first. */
    this.start = {
      span: [0, isLog ? this.length : firstFrames[Math.min(listed, FIRST_SEQUENCES)]],
      lanes: this.columns.filter(({ rank }) => rank < FIRST_COLUMNS).map(({ name }) => name),
    };
    this.#wireButtons();
    this.#wirePointer();
    this.#wireKeys();
    new ResizeObserver(() => this.state && this.#draw()).observe(this.holder);
  }

  show(state, selection, paths) {
    Object.assign(this, { state, selection, paths });
    this.#draw();
    const [from, to] = state.span;
    const slider = byId("span-place");
    slider.disabled = to - from >= this.length;
    slider.value = (100 * from) / (this.length - (to - from) || 1);
    byId("span-selection").disabled = !selection?.frames?.size;
    for (const box of byId("lane-menu").querySelectorAll("input")) {
      box.checked = state.lanes.includes(box.value);
    }
    this.#tell(this.holder.matches(":focus-visible") ? this.#cursor : undefined);
  }

  /** The span in which to see some frames: the present one, if they show well enough in it. */
  showing(frames, [from, to]) {
    const [first, stop] = [frames.firsts[0], frames.stops.at(-1)];
    if (frames.firsts.length === 1) {
      const shows = from <= first && stop <= to && stop - first > (to - from) / 100;
      return shows ? [from, to] : this.#around(first, stop, Math.max(stop - first, 20));
    }
    const isSeen = frames.firsts.some((own, run) => own < to && frames.stops[run] > from);
    return isSeen ? [from, to] : this.#within(first - (to - from) / 4, to - from);
  }

  #around(first, stop, margin) {
    return this.#within(first - margin, stop - first + 2 * margin);
  }

  #within(from, size) {
    size = Math.round(clamp(size, Math.min(FEWEST_FRAMES, this.length), this.length));
    from = Math.round(clamp(from, 0, this.length - size));
    return [from, from + size];
  }

  /** Each has a `name`, a `height`, and `draw(context, box)`. */
  #lanes() {
    const { timeline, records, colours, state } = this;
    const lanes = this.columns
      .filter(({ name }) => state.lanes.includes(name))
      .map(({ name, values }) => ({
        name,
        height: 40,
        draw: (context, box) =>
          drawScale(context, box, drawLine(context, box, values, { colour: colours.ink })),
      }));
    const band = (name, starts, styleOf) =>
      lanes.push({
        name,
        height: 22,
        draw: (context, box) => drawStays(context, box, starts, styleOf),
      });
    if (timeline.states) {
      band("state", timeline.stateStarts, (stay) => ({
        ...this.states.all[timeline.states[stay]],
        mark: String(timeline.states[stay]),
      }));
    }
    const layer = this.layers.all[state.layer];
    if (records.nodes && !layer.ofStates) {
      band(`${layer.name} of node`, records.arrivals, (stay) => {
        const node = records.nodes[stay];
        return { ...layer.groups?.[layer.codes[node]], colour: layer.fill(node) };
      });
    }
    if (timeline.novelty) {
      lanes.push({ name: "novelty", height: 46, draw: (...where) => this.#drawNovelty(...where) });
    }
    lanes.push({ name: "selected", height: 16, draw: (...where) => this.#drawSelected(...where) });
    const drawPaths = (context, { top, height, ...box }) => {
      for (const { span, colour } of this.paths) {
        context.fillStyle = colour ?? FAINT_INK;
        fillFrames(context, { ...box, top: top + 3, height: height - 6 }, ...span, 2);
      }
    };
    if (this.paths.some(({ pick, colour }) => colour || !same(pick, state.pick))) {
      lanes.push({ name: "paths", height: 16, draw: drawPaths });
    }
    return lanes;
  }

  /** On a logarithmic scale, since one gross fault would flatten all the rest. */
  #drawNovelty(context, box) {
    const { novelty, threshold } = this.timeline;
    const style = { colour: this.colours.ink, including: [0, 1.5 * threshold], warp: Math.log1p };
    const scale = drawLine(context, box, novelty, style);
    drawScale(context, box, scale);
    if (!threshold) return;
    const y = Math.round(scale.yOf(threshold));
    Object.assign(context, { fillStyle: this.colours.alarm, textAlign: "left" });
    for (let x = 0; x < box.width; x += 7) context.fillRect(box.left + x, y, 4, 1);
    context.fillText("threshold", box.left + 4, y - 7);
  }

  #drawSelected(context, box) {
    const inner = { ...box, top: box.top + 3, height: box.height - 6 };
    context.fillStyle = this.colours.out;
    let painted = -1;
    this.selection?.frames?.forEach((first, stop) => {
      const right = Math.ceil(xOf(box, stop));
      if (right > painted) fillFrames(context, inner, first, stop);
      painted = right;
    });
  }

  #draw(canvas = this.canvas, ratio = devicePixelRatio) {
    const [lanes, width] = [this.#lanes(), this.holder.clientWidth];
    const height = sum(lanes.map((lane) => lane.height));
    const [from, to] = this.state.span;
    // Where there is no room beside the lanes, their names lie on them.
    const [isNarrow, context] = [
      width < 560,
      contextOf(canvas, width, height + AXIS_HEIGHT, ratio),
    ];
    const left = isNarrow ? 38 : 136;
    const box = (this.box = { left, top: 0, width: width - left - 8, height, from, to });
    canvas.style.height = `${height + AXIS_HEIGHT}px`;

    const { frames } = this.selection ?? {};
    context.fillStyle = paled(this.colours.expected, 0.82);
    if (frames?.firsts.length < 500) frames.forEach((...run) => fillFrames(context, box, ...run));
    context.fillStyle = paled(this.colours.alarm, 0.78);
    for (const { first, frames } of this.alarms ?? []) {
      fillFrames(context, box, first, first + frames, 3);
    }
    let top = 0;
    for (const { name, height, draw } of lanes) {
      draw(context, { ...box, top, height });
      context.fillStyle = GRID;
      context.fillRect(0, top + height - 0.5, width, 1);
      Object.assign(context, { textAlign: "left", font: `${isNarrow ? 10 : 12}px ${FONT}` });
      const room = isNarrow ? 120 : height < 30 ? left - 6 : left - 44;
      const [text, x] = [fitted(context, name, room), isNarrow ? left + 2 : 0];
      const y = top + (isNarrow ? 7 : height / 2);
      context.fillStyle = "rgba(255,255,255,0.85)";
      context.fillRect(x - 2, y - 6, context.measureText(text).width + 4, 12);
      context.fillStyle = this.colours.ink;
      context.fillText(text, x, y);
      top += height;
    }
    const [first, last] = [from, to - 1].map((frame) => this.records.sequenceAt(frame));
    context.fillStyle = FAINT_INK;
    for (let row = first + 1; row <= last && last - first < box.width / 8; row++) {
      context.fillRect(xOf(box, this.records.firstFrames[row]) - 0.5, 0, 1, height);
    }
    drawAxis(context, box, this.records, this.timeline.clock);
    return canvas;
  }

  /** Says what is known of a frame and marks it; without one, says what is in view. */
  #tell(frame, anchor = frame) {
    const { records, timeline, state, box } = this;
    const mark = byId("time-cursor");
    mark.hidden = frame === undefined || frame < box.from || frame >= box.to;
    if (mark.hidden) {
      const count = `${whole(box.to - box.from)} of ${counted(this.length, "frame")}`;
      byId("time-status").value = `${count}. Drag to choose a stretch.`;
      return;
    }
    const [left, right] = [Math.min(frame, anchor), Math.max(frame, anchor) + 1].map((at) =>
      xOf(box, at),
    );
    Object.assign(mark.style, {
      left: `${left}px`,
      width: `${right - left}px`,
      height: `${box.height}px`,
    });
    const shown = this.columns.filter(({ name }) => state.lanes.includes(name));
    const facts = [
      this.go.momentName(frame),
      timeline.states && `state ${timeline.states[placeAmong(timeline.stateStarts, frame)]}`,
      records.nodes && `node ${records.nodeAt(frame)}`,
      timeline.novelty && `novelty ${figure(timeline.novelty[frame] ?? NaN)}`,
      ...shown.map(({ name, values }) => `${name} ${numberCell(values, frame)}`),
    ];
    byId("time-status").value = facts.filter(Boolean).join(" · ");
  }

  /** The alarm at a frame, or else the stay in a state, or else the sequence. */
  #pickAt(frame) {
    const slack = (3 * (this.box.to - this.box.from)) / this.box.width;
    const isAt = ({ first, frames }) => first - slack <= frame && frame < first + frames + slack;
    const [alarm, { stateStarts }] = [this.alarms?.findIndex(isAt), this.timeline];
    if (alarm >= 0) return this.go.pick({ alarm });
    if (!stateStarts) return this.go.pick({ record: this.records.sequenceAt(frame) });
    const stay = placeAmong(stateStarts, frame);
    return this.#pickStretch(stateStarts[stay], stateStarts[stay + 1] - 1);
  }

  #pickStretch(one, other, how) {
    const stretch = [Math.min(one, other), Math.max(one, other) + 1];
    this.go.pick({ stretch }, { span: this.state.span, ...how });
  }

  #zoom(factor, frame = sum(this.state.span) / 2) {
    const [from, to] = this.state.span;
    this.go.adjust({ span: this.#within(frame - (frame - from) / factor, (to - from) / factor) });
  }

  #wireButtons() {
    const { go } = this;
    const size = () => this.state.span[1] - this.state.span[0];
    byId("span-in").onclick = () => this.#zoom(2);
    byId("span-out").onclick = () => this.#zoom(1 / 2);
    byId("span-all").onclick = () => go.adjust({ span: [0, this.length] });
    byId("span-selection").onclick = () => {
      const [first, stop] = [this.selection.frames.firsts[0], this.selection.frames.stops.at(-1)];
      go.adjust({ span: this.#around(first, stop, (stop - first) / 10) });
    };
    byId("span-place").oninput = ({ target }) =>
      go.adjust({ span: this.#within((target.value / 100) * (this.length - size()), size()) });
    byId("save-timeline").onclick = () => this.#save();
    const choose = () => {
      const ticked = byId("lane-menu").querySelectorAll(":checked");
      go.adjust({ lanes: [...ticked].map((box) => box.value) });
    };
    const choice = ({ name }) =>
      element(
        "label",
        {},
        element("input", { type: "checkbox", value: name, onchange: choose }),
        name,
      );
    byId("lane-menu").append(...this.columns.map(choice));
    byId("lane-menu").parentElement.hidden = this.columns.length < 2;
  }

  #save() {
    const { states, alarms, colours, selection } = this;
    const layer = this.layers.all[this.state.layer];
    const entries = [
      ...(states?.all ?? []).map(({ colour, ink, traits }, state) => {
        return { colour, ink, mark: String(state), name: traits || `state ${state}` };
      }),
      alarms && { name: "alarm", colour: paled(colours.alarm, 0.78) },
      selection?.frames && { name: `selected: ${selection.title}`, colour: colours.out },
    ];
    const legend = [{ entries: entries.filter(Boolean) }];
    if (this.records.nodes && !layer.ofStates) legend.push(layer.legend(0));
    const image = this.#draw(element("canvas", {}), PICTURE.ratio);
    savePicture("timeline", image, this.go.stretchName(this.state.span), legend, colours.ink);
  }

  #wirePointer() {
    const { holder } = this;
    const frameAt = ({ clientX }) => {
      const { left, width, from, to } = this.box;
      const share = (clientX - holder.getBoundingClientRect().left - left) / width;
      return clamp(Math.floor(from + share * (to - from)), from, to - 1);
    };
    let down;
    holder.onpointerdown = (event) => {
      if (event.button) return;
      down = event;
      holder.setPointerCapture(event.pointerId);
    };
    holder.onpointermove = (event) =>
      this.box && this.#tell(frameAt(event), frameAt(down ?? event));
    holder.onpointerup = (event) => {
      if (!down) return;
      this.#cursor = frameAt(event);
      if (Math.abs(event.clientX - down.clientX) < 4) this.#pickAt(this.#cursor);
      else this.#pickStretch(frameAt(down), this.#cursor);
      down = undefined;
    };
    holder.onpointercancel = holder.onpointerleave = () =>
      this.box && this.#tell((down = undefined));
    holder.onwheel = (event) => {
      const [from, to] = this.state.span;
      if (event.ctrlKey) {
        this.#zoom(event.deltaY < 0 ? 1.25 : 0.8, frameAt(event));
      } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
        const shift = (event.deltaX * (to - from)) / this.box.width;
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
      const step = { ArrowLeft: -1, ArrowRight: 1 }[key] * Math.ceil((to - from) / 50);
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      const before = (this.#cursor = clamp(this.#cursor ?? from, from, to - 1));
      if (step) {
        const cursor = (this.#cursor = clamp(before + step, 0, this.length - 1));
        const again = this.#anchor !== undefined;
        this.#anchor = shiftKey ? (this.#anchor ?? before) : undefined;
        const shift = cursor < from || cursor >= to ? step : 0;
        const span = this.#within(from + shift, to - from);
        if (shiftKey) this.#pickStretch(this.#anchor, cursor, { again, span });
        else this.go.adjust({ span });
      } else if (isPicking(key)) {
        this.#pickAt(before);
      } else if (zoom) {
        this.#zoom(zoom, before);
      } else {
        return;
      }
      event.preventDefault();
    };
  }
}
