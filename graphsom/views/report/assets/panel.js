// What the side panel says: at first what stands out, and then what is known of the selection.

const SAMPLE = 30;

class Panel {
  constructor(data, selector, go) {
    Object.assign(this, data, { data, selector, go });
  }

  /** The panel's parts. */
  async partsFor(selection) {
    if (!selection) return this.#home();
    const { kind, which, nodes, rows } = selection;
    const node = nodes?.length === 1 ? nodes[0] : undefined;
    return [
      this.#heading(selection.title),
      kind === "search" && this.#reading(selection),
      this.#actions(selection),
      node >= 0 && this.#nodeFacts(node),
      node >= 0 && this.patterns && this.#pattern(node),
      kind === "record" && this.#recordFacts(which),
      kind === "stretch" && this.#stretchFacts(selection),
      kind === "alarm" && (await this.#alarmFacts(this.alarms[which])),
      kind === "state" && this.#stateFacts(which, selection.frames),
      kind === "misplaced" && quiet("Over two thirds of the items around each have one other label."),
      this.#contrast(selection),
      node >= 0 && this.edges.ofSteps && this.#edges(node),
      kind !== "record" && rows?.length > 0 && this.#labels(selection),
      kind !== "record" && rows && this.#records(selection),
      node >= 0 && [!this.patterns && this.#prototype(node), !this.edges.ofSteps && this.#edges(node)],
      (kind === "record" || selection.isPath) && this.#steps(selection),
    ];
  }

  #home() {
    const { records, timeline } = this;
    const hint = "Pick a node, drag over several, or pick an entry of the legend.";
    const parts = [this.#alarms(), this.#states(), this.#separating(), this.#misplaced()];
    if (!records) {
      const note = quiet("The model came without data. Give some to see what lies on the map.");
      return [quiet(hint), parts, section("records", "No data", note)];
    }
    const { noun, listed, total, ofSequences } = records;
    const count = Math.min(SAMPLE, listed);
    const some = upTo(count).map((at) => Math.floor((at * listed) / count));
    return [
      !(this.alarms || this.states) && quiet(hint),
      parts,
      section(
        "records",
        ofSequences ? (records.nodes ? "Pick a sequence to see its path" : "Sequences") : "Items",
        listed < total && quiet(`This page lists ${whole(listed)} of ${counted(total, noun)}.`),
        this.#list(some, SAMPLE),
        count < listed && quiet("Search to find the others."),
        !records.nodes &&
          quiet(
            `Give the log itself (data, or --data) for its ${timeline ? "paths" : "timeline"}.`,
          ),
      ),
    ];
  }

  #alarms() {
    if (!this.alarms) return undefined;
    const numbers = upTo(this.alarms.length).sort(
      (a, b) => this.alarms[b].score - this.alarms[a].score,
    );
    const row = (alarm) => {
      const { start, dates, kind, columns, score } = this.alarms[alarm];
      const note = `${kind}: ${columns.join(", ")}`;
      return buttonRow(timeText(start, dates), note, [figure(score)], () =>
        this.go.pick({ alarm }),
      );
    };
    const list = [
      headings("start, kind and columns", "score"),
      growingList(numbers, row, 5, "tall"),
    ];
    return section("alarms", "Alarms", numbers.length ? list : quiet("None"));
  }

  #states(chosen) {
    if (!this.states) return undefined;
    const row = (state) => {
      const { traits, share } = this.states.all[state];
      return buttonRow(`state ${state}`, traits, [percent(share)], () => this.go.pick({ state }));
    };
    return section(
      "states",
      "States, and changes in training",
      stateGraph(this.states, chosen, this.go),
      chosen === undefined && growingList(upTo(this.states.all.length), row, 8, "tall"),
    );
  }

  #separating() {
    if (!this.separating) return undefined;
    const { noun, columns } = this.separating;
    const row = ([name, share]) =>
      barRow(name, bar(0, share), [percent(share)], this.#colourer(name));
    return section(
      "separating",
      `Columns that separate the ${noun}`,
      quiet(`The share of a column's variance that lies between the ${noun}.`),
      growingList(columns, row, 5, "bars"),
    );
  }

  #misplaced() {
    const rows = this.records?.misplaced?.rows;
    if (!rows) return undefined;
    const all = () => this.go.pick({ misplaced: true });
    return section(
      "misplaced",
      "Items among another label",
      rows.length ? this.#misplacedList([...rows.slice(0, 3)]) : quiet("None"),
      rows.length > 0 && button(`Select all ${whole(rows.length)}`, all, "link"),
    );
  }

  #misplacedList(rows) {
    const { ids, labels, misplaced } = this.records;
    const row = (record) => {
      const note = `${labels.text(record)}, among ${misplaced.among[placeAmong(misplaced.rows, record)]}`;
      return buttonRow(ids.text(record), note, [this.#place(record)], () =>
        this.go.pick({ record }),
      );
    };
    return growingList(rows, row, SAMPLE, "tall");
  }

  #heading(title) {
    return element(
      "div",
      { className: "heading" },
      element("h2", { tabIndex: -1 }, title),
      button("Back", this.go.back, "link back"),
      button("Clear", this.go.clear, "link clear"),
    );
  }

  #reading({ read, others }) {
    const instead = ({ name, query }) => button(name, () => this.go.search(query), "chip");
    return element(
      "div",
      { id: "reading" },
      quiet(`Where ${read}.`),
      others.length > 0 && element("div", { className: "actions" }, "Or:", others.map(instead)),
    );
  }

  #actions({ kind, which, rows, frames, isPath }) {
    const { data, records } = this;
    const copy = async ({ target }) => {
      await copyIds(records, rows);
      target.textContent = `Copied ${whole(rows.length)}`;
    };
    const action = (id, text, onclick) =>
      element("button", { id, className: "tool", onclick }, text);
    return element(
      "div",
      { className: "actions" },
      isPath && this.#keeper({ [kind]: which }, "Keep on map", "tool"),
      rows?.length > 0 && [
        action("copy-ids", "Copy ids", copy),
        action("download-rows", `${records.noun}s.csv`, () => downloadRows(data, rows)),
      ],
      frames?.size > 0 &&
        this.timeline &&
        action("download-frames", "frames.csv", () => downloadFrames(data, frames)),
    );
  }

  /** A button that keeps a path on the map, or lets it go. */
  #keeper(pick, text, className) {
    const keeper = button(text, () => this.go.keep(pick), `keep ${className}`);
    keeper.title = "Keep this path on the map, to compare it with others";
    keeper.dataset.pick = JSON.stringify(pick);
    keeper.ariaPressed = this.go.isKept(pick);
    return keeper;
  }

  #colourer(name) {
    const layer = this.layers.column(name);
    return layer && (() => this.go.colour(layer));
  }

  #nodeFacts(node) {
    const layers = [...this.layers.in("Map"), ...this.layers.in("Metadata")];
    return facts(layers.map((layer) => [layer.name, layer.text(node)]));
  }

  #recordFacts(row) {
    const { fields, ofSequences, errors } = this.records;
    return facts([
      ...fields.slice(1).map((field) => [field.name, field.text(row)]),
      ofSequences && ["frames", whole(this.records.length(row))],
      errors && [ofSequences ? "mean squared error" : "distance to its node", figure(errors[row])],
    ]);
  }

  #stretchFacts({ which: [from, to] }) {
    const { novelty } = this.timeline;
    const peak = novelty && envelope(novelty, { from, to, width: 1 })[0].high;
    return facts([
      ["from", this.go.momentName(from)],
      ["to", this.go.momentName(to - 1)],
      peak >= 0 && ["highest novelty", figure(peak)],
    ]);
  }

  async #alarmFacts(alarm) {
    const { sequence, start, stop, dates, frames, score, columns } = alarm;
    const expected = await unpack(alarm.expected);
    const width = byId("panel").clientWidth - 32;
    const chart = (_, place) => alarmChart(alarm, expected, place, this.data, width);
    const about =
      "The blue band is what normal frames have when their other columns are as they are here. " +
      (Number.isNaN(expected?.at(-1)) ? "" : "The blue line is the closest normal stretch nearby.");
    const absent = this.columns.length
      ? "Only the strongest alarms have this."
      : "This needs the signal, which a page holds only with values=True or --values.";
    return [
      facts([
        this.records.listed > 1 && ["sequence", sequence],
        ["from", timeText(start, dates)],
        ["to", `${timeText(stop, dates)} (${counted(frames, "frame")})`],
        ["score", `${figure(score)} times the threshold`],
        ["caused by", columns.join(", ")],
      ]),
      section(
        "expected",
        "Against what was expected",
        expected && columns.map(chart),
        quiet(expected ? about : absent),
      ),
    ];
  }

  #stateFacts(state, frames) {
    const { share, dwell, traits } = this.states.all[state];
    return [
      facts([
        traits && ["traits", traits],
        ["in training", `${percent(share)} of the frames, in stays of ${dwell}`],
        frames && ["on this page", counted(frames.size, "frame")],
      ]),
      this.#states(state),
    ];
  }

  #contrast(selection) {
    const columns = this.selector.contrast(selection);
    if (!columns.length) return undefined;
    const reach = 2 * Math.max(2, Math.abs(columns[0].gap));
    const row = ({ name, inside, outside, spread, gap }) => {
      const means = [inside, outside].map((mean) => figure(mean, 10 * spread));
      const drawn = Object.assign(bar(0.5, 0.5 + gap / reach), {
        title: `${figure(gap)} standard deviations`,
      });
      return barRow(name, drawn, means, this.#colourer(name));
    };
    return section(
      "contrast",
      "What sets it apart",
      headings(this.columns.length ? "mean of" : "typical value of", "here", "the rest"),
      growingList(columns, row, 5, "bars"),
    );
  }

  #labels({ rows, isChosen }) {
    const { labels, ofSequences } = this.records;
    if (!labels || !this.layers.all.some((layer) => layer.field === "label")) return undefined;
    const [counts, byFrames] = [new Map(), ofSequences && isChosen];
    for (const row of rows) {
      const label = labels.text(row) || "none";
      counts.set(
        label,
        (counts.get(label) ?? 0) + (byFrames ? this.records.framesOn(isChosen, row) : 1),
      );
    }
    const ranked = [...counts].sort((a, b) => b[1] - a[1]);
    const total = sum([...counts.values()]);
    const row = ([label, count]) => barRow(label, bar(0, count / total), [whole(count)]);
    const title = `${byFrames ? "frame" : this.records.noun}s by label`;
    return section("labels", title, growingList(ranked, row, 5, "bars"));
  }

  #records({ kind, rows, isChosen }) {
    const { records } = this;
    if (kind === "misplaced") return section("records", "Items", this.#misplacedList(rows));
    let value, order;
    if (isChosen && records.ofSequences) {
      [value, order] = [(row) => counted(records.framesOn(isChosen, row), "frame"), "longest stay"];
    } else if (isChosen) {
      [value, order] = [(row) => figure(records.errors[row]), "nearest"];
    }
    const title =
      counted(rows.length, records.noun) + (order && rows.length > 1 ? `, ${order} first` : "");
    return section("records", title, this.#list(rows, isChosen ? 8 : SAMPLE, value));
  }

  #list(rows, first, value = (row) => this.#place(row)) {
    const { ids, fields, arrivals } = this.records;
    const row = (record) => {
      const note = fields[1]?.text(record);
      const open = () => this.go.pick({ record });
      return [
        buttonRow(ids.text(record), note && `· ${note}`, [value(record)], open),
        arrivals && this.#keeper({ record }, "keep", "chip"),
      ];
    };
    return growingList(rows, row, first, "records");
  }

  #place(row) {
    const { ofSequences, nodes } = this.records;
    return ofSequences ? counted(this.records.length(row), "frame") : `node ${nodes[row]}`;
  }

  #steps({ which, frames }) {
    const stays = frames ? [] : [[this.records.nodes[which], 1]];
    frames?.forEach((...run) => this.records.eachStay(...run, (...stay) => stays.push(stay)));
    const step = ([node, count]) =>
      button([String(node), count > 1 && quiet(`×${count}`)], () =>
        this.go.pick({ nodes: [node] }),
      );
    const title = frames ? "Path: nodes × frames" : "Its node";
    return stays.length > 0 && section("path", title, growingList(stays, step, 60, "steps"));
  }

  #pattern(node) {
    const parts = [patternPicture(this.data, node), patternScale(this.patterns)];
    return section("prototype", "Typical pattern", parts);
  }

  #prototype(node) {
    if (this.items) {
      const { role, ids, texts } = this.items;
      const parts = [element("p", {}, ids[node]), element("code", {}, texts[node])];
      return section("prototype", role, parts);
    }
    const row = (layer) =>
      barRow(layer.name, bar(0, layer.level(node)), [layer.text(node)], () =>
        this.go.colour(layer),
      );
    return section(
      "prototype",
      "Typical values",
      quiet(`The node's prototype: a made-up ${this.rowNoun} that stands for those nearest to it.`),
      growingList(this.layers.in("Columns"), row, 13, "bars"),
    );
  }

  #edges(node) {
    const { edges } = this;
    const figures = (own, at) =>
      edges.learned ? [whole(own.count[at]), percent(own.weight[at])] : [figure(own.length[at])];
    const row = (edge) => {
      const far = edges.farEnd(edge, node);
      return buttonRow(String(far), "", figures(edges, edge), () => this.go.pick({ nodes: [far] }));
    };
    const table = (id, title, first, own, loop) => {
      const names = edges.learned ? [edges.ofSteps ? "steps" : "count", "weight"] : ["length"];
      const rows = [headings(first, ...names), loop, growingList(own, row, STRONGEST)];
      return section(id, title, own.length || loop ? rows : quiet("None"));
    };
    const loop =
      edges.loops.count[node] > 0 &&
      Object.assign(headings("itself (self-loop)", ...figures(edges.loops, node)), {
        className: "loop",
      });
    if (!edges.directed) return table("edges-out", "Edges", "to node", edges.from(node));
    return [
      table("edges-out", "Edges out", "to node", edges.from(node), loop),
      table("edges-in", "Edges in", "from node", edges.into(node)),
      edges.learned && quiet("An edge's weight is its share of all that leaves its first node."),
    ];
  }
}
