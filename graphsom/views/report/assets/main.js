// Holds the reader's state, and has the map, the timeline and the panel show it.

const TYPING_PAUSE = 150;

class Report {
  #selected = { pick: null, selection: undefined };
  #inPanel;
  #isDue = false;
  #isMapDue = false;
  #isTyping = false;

  constructor(data) {
    Object.assign(this, data);
    const go = {
      pick: (...how) => this.#pick(...how),
      adjust: (changes) => this.#adjust(changes),
      search: (query) => this.#search(query),
      colour: (layer) => this.#colour(layer),
      keep: (pick) => this.#keep(pick),
      isKept: (pick) => this.#isKept(pick),
      back: () => this.#back(),
      clear: () => this.#pick(null, { query: "", path: null }),
      momentName: (frame) => this.selector.momentName(frame),
      stretchName: (span) => this.selector.stretchName(span),
    };
    this.selector = new Selector(data);
    this.panel = new Panel(data, this.selector, go);
    this.map = new MapView(data, this.selector, go);
    if (byId("timeline")) this.time = new (data.timeline ? TimelineView : HistoryView)(data, go);
    // Going back undoes a step, and leaves the colours, the edges and the kept paths as they are.
    this.trail = new Trail(({ query, pick, path, span, camera }) =>
      this.#adjust({ query, pick, path, span, camera }),
    );
    /** All that the reader has chosen, in plain values. `pick` is as `Selector.select` takes it. */
    this.state = this.trail.saved ?? {
      query: "",
      pick: null,
      path: null,
      kept: [],
      layer: 0,
      measure: data.edges.measures[0],
      share: data.ofLog || data.patterns ? 0 : data.edges.legible,
      filtering: false,
      camera: this.map.camera.home,
      ...this.time?.start,
    };
    if (!data.patterns) showPlanes(data, go);
    this.#wireSearch();
    // The click that follows a tap would land on the details, which have risen under the finger.
    for (const holder of [byId("map"), byId("timeline")]) {
      holder?.addEventListener("touchend", (event) => event.cancelable && event.preventDefault());
    }
    // Escape closes an open menu, and only otherwise clears the selection.
    addEventListener("keydown", ({ key }) => {
      if (key === "Escape" && !document.querySelector(":popover-open")) go.clear();
    });
    this.#adjust({});
  }

  /**
   * A step that Back undoes. With `again`, it takes the place of a last one of its kind. With
   * `adds`, it joins the selection. `from` is the id of the view in which it was made.
   */
  #pick(pick, { again, adds, toggles, from, ...changes } = {}) {
    const before = this.state;
    if (adds && before.pick) pick = this.selector.joined(before.pick, pick, toggles);
    const selection = this.#selectionOf(pick);
    const next = { ...before, pick };
    if (selection?.isPath) next.path = pick;
    // The views follow what was picked.
    next.camera = this.map.camera.showing(selection?.lit ?? []);
    if (this.time) next.span = this.time.showing(selection, before.span);
    if (selection?.alarm) next.blamed = selection.alarm.columns;
    Object.assign(next, changes);
    const isNew = ["pick", "query", "path"].some((part) => !same(before[part], next[part]));
    const replaces = again && same(...[before.pick, pick].map((own) => Object.keys(own ?? {})));
    if (isNew && !replaces) this.trail.step(before, next);
    this.#adjust(next);
    // After the drawing, since the lanes of an alarm make the timeline higher.
    if (selection && !this.#isTyping) requestAnimationFrame(() => this.#reveal(selection, from));
  }

  /** Scrolls to where a selection shows. The view that the reader is using stays in sight. */
  #reveal({ alarm, weights, isPath }, from) {
    const onPhone = getComputedStyle(byId("details")).position === "fixed";
    let id = alarm ? "timeline" : weights && (onPhone || isPath) && "map";
    if (from) id = onPhone && from;
    if (id) byId(id).scrollIntoView({ block: "nearest" });
  }

  /** A change that is no step. Those that come together are drawn once. */
  #adjust(changes) {
    this.state = { ...this.state, ...changes };
    this.trail.amend(this.state);
    document.body.ariaBusy = true;
    document.body.classList.toggle("picked", Boolean(this.state.pick));
    if (!this.#isDue) requestAnimationFrame(() => this.#show());
    this.#isDue = true;
    // A zoom or a move along the timeline changes nothing on the map.
    this.#isMapDue ||= !same(Object.keys(changes), ["span"]);
  }

  #back() {
    document.body.ariaBusy = true;
    this.trail.back();
  }

  /** Letters that are typed one after another make one step. */
  #search(query, again = false) {
    this.#pick(query.trim() ? { search: query.trim() } : null, { query, again });
  }

  #colour(layer) {
    this.#adjust({ layer: layer.place });
    byId("map").scrollIntoView({ block: "nearest" });
  }

  #isKept(pick) {
    return this.state.kept.some((path) => same(path.pick, pick));
  }

  /** A path that is kept gets a free colour; of too many, the oldest gives up its own. */
  #keep(pick) {
    let kept = this.state.kept.filter((path) => !same(path.pick, pick));
    if (!this.#isKept(pick)) {
      kept = kept.slice(1 - this.colours.paths.length);
      kept.push({ pick, colour: this.#freeColour(kept), isKept: true });
    }
    this.#adjust({ kept });
  }

  #freeColour(kept) {
    const isFree = (colour) => kept.every((path) => path.colour !== colour);
    return this.colours.paths.find(isFree) ?? this.colours.ink;
  }

  #selectionOf(pick) {
    if (!same(pick, this.#selected.pick)) {
      const selection = pick ? this.selector.select(pick) : undefined;
      if (pick) selection.isPath = Boolean(this.records?.arrivals && this.#pathOf(pick));
      this.#selected = { pick, selection };
    }
    return this.#selected.selection;
  }

  /** The `name` and the `span` of frames of a pick that is one unbroken stretch. */
  #pathOf({ record, stretch, alarm }) {
    const { records, alarms, selector } = this;
    if (record >= 0) return { name: records.ids.text(record), span: records.span(record) };
    if (stretch) return { name: selector.stretchName(stretch), span: stretch };
    if (alarm === undefined) return undefined;
    const { first, frames } = alarms[alarm];
    return { name: `Alarm at ${selector.startName(alarms[alarm])}`, span: [first, first + frames] };
  }

  async #show() {
    this.#isDue = false;
    const { state } = this;
    const selection = this.#selectionOf(state.pick);
    const colour = state.kept.length ? this.#freeColour(state.kept) : undefined;
    const open = state.path && !this.#isKept(state.path) ? [{ pick: state.path, colour }] : [];
    const paths = [...state.kept, ...open].map((path) => ({ ...path, ...this.#pathOf(path.pick) }));
    if (this.#isMapDue) this.map.show(state, selection, paths);
    this.#isMapDue = false;
    this.time?.show(state, selection, paths);
    if (!this.#isTyping) byId("search").value = state.query;
    await this.#showPanel(selection);
    for (const keeper of document.querySelectorAll(".keep")) {
      keeper.ariaPressed = this.#isKept(JSON.parse(keeper.dataset.pick));
    }
    if (state === this.state && !this.#isTyping) document.body.ariaBusy = false;
  }

  /** If the keyboard was in the panel, it goes on from the new heading. */
  async #showPanel(selection) {
    if (this.#inPanel === (selection ?? this)) return;
    this.#inPanel = selection ?? this;
    const parts = await this.panel.partsFor(selection);
    if (this.#inPanel !== (selection ?? this)) return;
    const panel = byId("panel");
    const hadFocus = panel.contains(document.activeElement);
    panel.replaceChildren(...parts.flat(Infinity).filter(Boolean));
    panel.scrollTop = 0;
    byId("announcer").textContent = selection?.title ?? "";
    if (hadFocus) (panel.querySelector("h2") ?? panel).focus({ preventScroll: true });
  }

  #wireSearch() {
    let pause;
    addEventListener("keydown", (event) => {
      if (event.key === "Enter" && event.target.id === "search") byId("panel").focus();
      if (event.key !== "/" || event.target.type === "search") return;
      byId("search").focus();
      event.preventDefault();
    });
    byId("search").addEventListener("input", ({ target }) => {
      clearTimeout(pause);
      document.body.ariaBusy = this.#isTyping = true;
      pause = setTimeout(() => {
        this.#search(target.value, true);
        this.#isTyping = false;
      }, TYPING_PAUSE);
    });
  }
}

const content = await unpack({ part: PARTS.length - 1 });
const [records, timeline, clock, stays, ...columns] = await Promise.all([
  Records.open(content.records),
  ...[content.timeline, content.timeline?.clock, content.segments, ...content.columns].map(
    unpacked,
  ),
]);
const times = new Times(content.times);
if (clock) timeline.clock = new Clock(clock, times, records.firstFrames);
if (timeline && stays)
  Object.assign(timeline, { states: stays.state, stateStarts: startsOf(stays.frames) });
const segments =
  stays &&
  Array.from(stays.state, (state, at) => ({
    state,
    sequence: stays.sequence[at],
    frames: stays.frames[at],
    start: stays.start[at],
    stop: stays.stop[at],
  }));
content.alarms?.forEach((alarm, number) => (alarm.number = number));
if (content.alarms) records.countAlarms(content.alarms);
const [layers, edges] = [new Layers(content), new Edges(content)];
new Report({ ...content, records, timeline, times, segments, columns, layers, edges });
