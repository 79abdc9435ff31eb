// The sequences in time, one after another: a lane for each column, the states, the nodes and the
// novelty, with the alarms and the reader's selection across them.

const FIRST_COLUMNS = 4;
const FIRST_SEQUENCES = 12;

class TimelineView extends Strip {
  constructor(data, go) {
    super(data, go);
    const { firstFrames, listed } = this.records;
    Object.assign(this, { length: firstFrames[listed], clock: this.timeline.clock });
    const isLog = this.timeline.states || this.alarms || this.clock?.rises;
    /** `lanes` are the columns that the reader chose, and `blamed` those of the last alarm. */
    this.start = {
      span: [0, isLog ? this.length : firstFrames[Math.min(listed, FIRST_SEQUENCES)]],
      lanes: this.columns.filter(({ rank }) => rank < FIRST_COLUMNS).map(({ name }) => name),
      blamed: [],
    };
    if (this.columns.length > 1) this.#wireMenu();
  }

  show(...what) {
    super.show(...what);
    const shown = new Set(this.#shown.map(({ name }) => name));
    for (const box of document.querySelectorAll("#lane-list input")) {
      box.checked = shown.has(box.value);
    }
  }

  framesOf(selection) {
    return selection?.frames;
  }

  summary() {
    const [from, to] = this.state.span;
    return `${whole(to - from)} of ${counted(this.length, "frame")}. Drag to choose a stretch.`;
  }

  spanName(span) {
    return this.go.stretchName(span);
  }

  /** The columns that have a lane. Those that the last alarm brought come first. */
  get #shown() {
    const { lanes, blamed } = this.state;
    const brought = blamed.map((name) => this.columns.find((column) => column.name === name));
    const chosen = this.columns.filter(({ name }) => lanes.includes(name));
    return [...brought.filter((column) => column && !chosen.includes(column)), ...chosen];
  }

  /** What colours the lane of the nodes. A field's patterns have no one colour. */
  get #layer() {
    const layer = this.layers.all[this.state.layer];
    const plain = layer.picture ? this.layers.all.find((each) => each.groups) : layer;
    return plain.ofStates ? undefined : plain;
  }

  lanes() {
    const { timeline, records, colours, state, selection } = this;
    const lanes = this.#shown.map(({ name, values }) => {
      const scale = new Scale(values, state.span);
      const ink = selection?.alarm?.columns.includes(name) ? colours.alarm : colours.ink;
      const draw = (context, box) => scale.draw(context, box, values, colours.ink);
      return { name, height: 40, scale, ink, draw };
    });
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
    const layer = this.#layer;
    if (layer) {
      band(`${layer.name} of node`, records.arrivals, (stay) => {
        const node = records.nodes[stay];
        return { ...layer.groups?.[layer.codes[node]], colour: layer.fill(node) };
      });
    }
    if (timeline.novelty) lanes.push(this.#noveltyLane());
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
  #noveltyLane() {
    const { novelty, threshold } = this.timeline;
    const scale = new Scale(novelty, this.state.span, [0, 1.5 * threshold], Math.log1p);
    const draw = (context, box) => {
      scale.draw(context, box, novelty, this.colours.ink);
      if (!threshold) return;
      const y = Math.round(scale.yOf(box, threshold));
      Object.assign(context, { fillStyle: this.colours.alarm, textAlign: "left" });
      for (let x = 0; x < box.width; x += 7) context.fillRect(box.left + x, y, 4, 1);
      context.fillText("threshold", box.left + 4, y - 7);
    };
    return { name: "novelty", height: 46, scale, draw };
  }

  #drawSelected(context, box) {
    const inner = { ...box, top: box.top + 3, height: box.height - 6 };
    context.fillStyle = this.colours.out;
    let painted = -1;
    this.selected?.forEach((first, stop) => {
      const right = Math.ceil(xOf(box, stop, true));
      if (right > painted) fillFrames(context, inner, first, stop);
      painted = right;
    });
  }

  drawUnder(context, box) {
    const { selected } = this;
    context.fillStyle = paled(this.colours.expected, 0.82);
    if (selected?.firsts.length < 500)
      selected.forEach((...run) => fillFrames(context, box, ...run));
    context.fillStyle = paled(this.colours.alarm, 0.78);
    for (const { first, frames } of this.alarms ?? []) {
      fillFrames(context, box, first, first + frames, 3);
    }
  }

  drawOver(context, box) {
    const { records } = this;
    const [first, last] = [box.from, box.to - 1].map((frame) => records.sequenceAt(frame));
    context.fillStyle = FAINT_INK;
    for (let row = first + 1; row <= last && last - first < box.width / 8; row++) {
      context.fillRect(xOf(box, records.firstFrames[row]) - 0.5, 0, 1, box.height);
    }
    drawAxis(context, box, frameTicks(box, records, this.clock));
  }

  legend() {
    const { alarms, colours, selected } = this;
    const entries = [
      alarms && { name: "alarm", colour: paled(colours.alarm, 0.78) },
      selected && { name: "selected", colour: colours.out },
    ];
    return [{ entries: entries.filter(Boolean) }, this.#layer?.legend(0)];
  }

  factsAt(frame) {
    const { records, timeline } = this;
    return [
      this.go.momentName(frame),
      ...this.#shown.map(({ name, values }) => [name, String(numberCell(values, frame)) || "none"]),
      timeline.states && ["state", timeline.states[placeAmong(timeline.stateStarts, frame)]],
      ["node", records.nodeAt(frame)],
      timeline.novelty && ["novelty", figure(timeline.novelty[frame] ?? NaN)],
    ];
  }

  /** The alarm at a frame, or else the stay in a state, or else the sequence. */
  pickAt(frame) {
    const { slack } = this;
    const isAt = ({ first, frames }) => first - slack <= frame && frame < first + frames + slack;
    const [alarm, { stateStarts }] = [this.alarms?.findIndex(isAt), this.timeline];
    if (alarm >= 0) return { alarm };
    if (!stateStarts) return { record: this.records.sequenceAt(frame) };
    const stay = placeAmong(stateStarts, frame);
    return { stretch: [stateStarts[stay], stateStarts[stay + 1]] };
  }

  pickOf(stretch) {
    return { stretch };
  }

  /** The menu keeps its place on the screen, whatever the lanes that it adds do to the page. */
  #wireMenu() {
    const [menu, filter, list] = ["lane-menu", "lane-filter", "lane-list"].map(byId);
    const onchange = () => {
      const lanes = [...list.querySelectorAll(":checked")].map((box) => box.value);
      this.go.adjust({ lanes, blamed: [] });
    };
    const choice = ({ name }) =>
      element("label", {}, element("input", { type: "checkbox", value: name, onchange }), name);
    list.append(...this.columns.map(choice));
    filter.oninput = () => {
      for (const label of list.children) {
        label.hidden = !folded(label.textContent).includes(folded(filter.value.trim()));
      }
    };
    menu.onbeforetoggle = ({ newState }) => {
      if (newState !== "open") return;
      const { left, top, bottom } = byId("choose-lanes").getBoundingClientRect();
      const [width, height] = [280, Math.min(300, 62 + 28 * this.columns.length)];
      // Above its button if there is room, so that it does not hide the lanes.
      const y = top > height + 8 ? top - height - 4 : Math.min(bottom + 4, innerHeight - height);
      const place = { width, height, left: clamp(left, 4, innerWidth - width - 4), top: y };
      for (const [name, pixels] of Object.entries(place)) menu.style[name] = `${pixels}px`;
    };
  }
}
