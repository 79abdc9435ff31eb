// What the side panel says: at first what stands out, and then what is known of the selection.

const SAMPLE = 30;

/** The orders of a list of alarms. */
const ALARM_ORDERS = {
  strongest: (a, b) => b.score - a.score,
  earliest: (a, b) => a.start - b.start,
  latest: (a, b) => b.start - a.start,
};

class Panel {
  #alarmOrder = "strongest";

  constructor(data, selector, go) {
    Object.assign(this, data, { data, selector, go });
  }

  /** The panel's parts. */
  async partsFor(selection) {
    if (!selection) return this.#home();
    const { kind, which, nodes, rows, alarm, alarms, state, segments } = selection;
    const node = nodes?.length === 1 ? nodes[0] : undefined;
    const { pattern } = this.layers;
    const isMany = kind !== "record" && rows?.length > 0;
    return [
      this.#heading(selection.title),
      selection.read && this.#reading(selection),
      this.#actions(selection),
      node >= 0 && pattern && section("prototype", "Typical pattern", pattern.chart(node)),
      node >= 0 && !pattern && this.#nodeFacts(node),
      kind === "record" && this.#recordFacts(which),
      kind === "stretch" && this.#stretchFacts(selection),
      kind === "segment" && facts(this.#whereAndWhen(segments[0])),
      alarm && (await this.#alarmFacts(alarm)),
      state >= 0 && this.#stateFacts(state, segments),
      alarms?.length > 0 && this.#alarms(alarms, selection.name),
      isMany && this.#periods(selection),
      node >= 0 && pattern && section("node", "The node", this.#nodeFacts(node)),
      this.#contrast(selection),
      node >= 0 && this.edges.ofSteps && this.#edges(node),
      isMany && this.#labels(selection),
      kind !== "record" && rows && this.#records(selection),
      node >= 0 && [!pattern && this.#prototype(node), !this.edges.ofSteps && this.#edges(node)],
      (kind === "record" || selection.isPath) && this.records.nodes && this.#steps(selection),
    ];
  }

  #home() {
    const { records, alarms, states } = this;
    const hint = "Pick a node, drag over several, or pick an entry of the legend.";
    const parts = [
      alarms && this.#alarms(alarms),
      states && this.#states(),
      this.#separating(),
      this.#misplaced(),
    ];
    if (!records) {
      const note = quiet("The model came without data. Give some to see what lies on the map.");
      return [quiet(hint), parts, section("records", "No data", note)];
    }
    const { noun, listed, total, ofSequences, byAlarms } = records;
    const count = Math.min(SAMPLE, listed);
    const some = upTo(count).map((at) => byAlarms?.[at] ?? Math.floor((at * listed) / count));
    return [
      !(alarms || states) && quiet(hint),
      parts,
      section(
        "records",
        ofSequences ? (records.nodes ? "Pick a sequence to see its path" : "Sequences") : "Items",
        listed < total && quiet(`This page lists ${whole(listed)} of ${counted(total, noun)}.`),
        this.#list(some, SAMPLE),
        count < listed && quiet("Search to find the others."),
        !records.nodes && quiet("Give the log itself (data, or --data) for its paths and novelty."),
      ),
    ];
  }

  /** A list of some alarms, which the reader can sort. `name` is that of the selection. */
  #alarms(alarms, name) {
    if (!alarms.length) return section("alarms", "Alarms", quiet("None"));
    const { records, times } = this;
    const isFleet = alarms.some(({ sequence }) => sequence !== alarms[0].sequence);
    const byName = (a, b) => a.sequence - b.sequence || a.start - b.start;
    const orders = { ...ALARM_ORDERS };
    if (isFleet) orders[`by ${records.nameOf("sequence") ?? "sequence"}`] = byName;
    const row = ({ number, sequence, start, kind, columns, score, accepted }) => {
      const note = `${kind}: ${columns.join(", ")}${accepted ? " (accepted)" : ""}`;
      const where = records.listed > 1 ? ` · ${records.ids.text(sequence)}` : "";
      const pick = (event) => this.go.pick({ alarm: number }, { adds: isAdding(event) });
      const made = buttonRow(times.local(start) + where, note, [figure(score)], pick);
      made.classList.toggle("accepted", Boolean(accepted));
      return made;
    };
    const list = element("div", {});
    const sort = (order) => {
      this.#alarmOrder = order in orders ? order : "strongest";
      for (const chip of chips) chip.ariaPressed = chip.textContent === this.#alarmOrder;
      const sorted = [...alarms].sort(orders[this.#alarmOrder]);
      list.replaceChildren(...growingList(sorted, row, this.states ? 5 : 8, "tall"));
    };
    const chips = Object.keys(orders).map((order) => button(order, () => sort(order), "chip"));
    sort(this.#alarmOrder);
    const save = this.#action("download-alarms", "alarms.csv", () =>
      downloadAlarms(this.data, alarms, name),
    );
    return section(
      "alarms",
      counted(alarms.length, "alarm"),
      element("div", { className: "actions" }, alarms.length > 1 && chips, save),
      headings("start, kind and columns", "score"),
      list,
    );
  }

  #states(chosen) {
    const row = (state) => {
      const { name, traits, share } = this.states.all[state];
      return buttonRow(name, traits, [percent(share)], () => this.go.pick({ state }));
    };
    return section(
      "states",
      `States, and their changes in ${this.segments ? "this log" : "training"}`,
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
    const { misplaced } = this.records ?? {};
    if (!misplaced) return undefined;
    const part = (id, title, agree, note) => {
      const rows = misplaced.rows.filter((_, at) => misplaced.agree[at] === agree);
      if (!rows.length) return !agree && section(id, title, quiet("None"));
      const all = () => this.go.pick({ misplaced: agree });
      const list = this.#misplacedList(rows.slice(0, 3));
      return section(
        id,
        title,
        quiet(note),
        list,
        button(`Select all ${whole(rows.length)}`, all, "link"),
      );
    };
    return [
      part(
        "misplaced",
        "Items that disagree with their node",
        false,
        "Their label is not the commonest on their node. The most outnumbered come first.",
      ),
      part(
        "isolated",
        "Items on a node among another label",
        true,
        "They agree with their own small node, but most items around it have one other label.",
      ),
    ];
  }

  #misplacedList(rows) {
    const { ids, labels, misplaced } = this.records;
    misplaced.places ??= new Map(misplaced.rows.map((record, at) => [record, at]));
    const row = (record) => {
      const at = misplaced.places.get(record);
      const [votes, voters] = [misplaced.votes[at], misplaced.voters[at]].map(whole);
      const others = `${votes} of the ${voters} on ${misplaced.agree[at] ? "and around " : ""}its node`;
      const note = `${labels.text(record)}, but ${others} are ${misplaced.among[at]}`;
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

  #action(id, text, onclick) {
    return element("button", { id, className: "tool", onclick }, text);
  }

  #actions(selection) {
    const [{ data, records }, { kind, which, rows, frames, segments, isPath }] = [this, selection];
    const copy = async ({ target }) => {
      await copyIds(records, rows);
      target.textContent = `Copied ${whole(rows.length)}`;
    };
    const save = (id, noun, write) =>
      this.#action(`download-${id}`, `${noun}.csv`, () => write(data, selection));
    return element(
      "div",
      { className: "actions" },
      isPath && this.#keeper({ [kind]: which }, "Keep on map", "tool"),
      rows?.length > 0 && [
        this.#action("copy-ids", "Copy ids", copy),
        save("rows", `${records.noun}s`, downloadRows),
      ],
      frames?.size > 0 && save("frames", "frames", downloadFrames),
      segments?.length > 0 && save("segments", "segments", downloadSegments),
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
    const open = (other) => button(String(other), () => this.go.pick({ nodes: [other] }), "chip");
    const apart = acrossSeams(this.seams, node).sort((a, b) => a - b);
    return facts([
      // A pattern and the periods have sections of their own.
      ...layers.map((own) => !own.picture && !own.letters && [own.name, own.text(node)]),
      apart.length > 0 && ["also next to", apart.map(open)],
    ]);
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

  /** Of an alarm or a segment. */
  #whereAndWhen({ sequence, start, stop, frames }) {
    const { records, times } = this;
    return [
      records.listed > 1 && [records.nameOf("sequence") ?? "sequence", records.ids.text(sequence)],
      ["from", times.text(start)],
      ["to", `${times.text(stop)} (${counted(frames, "frame")})`],
    ];
  }

  async #alarmFacts(alarm) {
    const { score, columns, accepted } = alarm;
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
        ...this.#whereAndWhen(alarm),
        ["score", `${figure(score)} times the threshold`],
        ["caused by", columns.join(", ")],
        accepted && ["accepted", "yes"],
      ]),
      section(
        "expected",
        "Against what was expected",
        expected && columns.map(chart),
        quiet(expected ? about : absent),
      ),
    ];
  }

  #stateFacts(state, segments) {
    const { share, trainingShare, dwell, traits } = this.states.all[state];
    const stays = segments ? counted(segments.length, "stay") : "stays";
    const changes = (id, title, near, far) => {
      const own = this.states.changes.filter((change) => change[near] === state);
      const total = sum(own.map(({ count }) => count));
      const row = ({ count, [far]: other }) =>
        barRow(
          this.states.all[other].name,
          bar(0, count / total),
          [whole(count), percent(count / total)],
          () => this.go.pick({ state: other }),
        );
      const list = growingList(
        own.sort((a, b) => b.count - a.count),
        row,
        5,
        "bars",
      );
      return section(id, title, total ? [headings("", "times", "share"), list] : quiet("None"));
    };
    return [
      facts([
        traits && ["traits", traits],
        [
          segments ? "in this log" : "in training",
          share ? `${percent(share)} of the frames, in ${stays} of ${dwell}` : "no frames",
        ],
        segments && ["in training", `${percent(trainingShare)} of the frames`],
      ]),
      changes("follows", "What follows it", "source", "target"),
      changes("precedes", "What comes before it", "target", "source"),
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
        title: `${figure(gap)} standard deviations${this.columns.length ? "" : " of the prototypes"}`,
      });
      return barRow(name, drawn, means, this.#colourer(name));
    };
    return section(
      "contrast",
      "What sets it apart",
      headings(this.columns.length ? "mean of" : "typical value of", "here", "the rest"),
      growingList(columns, row, 5, "bars"),
      !this.columns.length &&
        quiet(
          `Each ${this.rowNoun} counts with its node's prototype, and not with its own values.`,
        ),
    );
  }

  #labels(selection) {
    const layer = this.layers.all.find(({ field }) => field === "label");
    return layer && this.#counts("labels", selection, layer, "label", (a, b) => b[1] - a[1]);
  }

  /** When the selection occurs, for each column of dates. */
  #periods(selection) {
    const inOrder = (a, b) => a[0].localeCompare(b[0]);
    const dated = this.layers.in("Metadata").filter(({ letters }) => letters);
    return dated.map((layer, at) =>
      this.#counts(`periods-${at}`, selection, layer, layer.name, inOrder),
    );
  }

  /** How much of a selection has each value of a layer's field. */
  #counts(id, { rows, isChosen }, layer, name, order) {
    const { records } = this;
    const [counts, byFrames] = [new Map(), records.ofSequences && isChosen];
    const field = records.field(layer.field);
    for (const row of rows) {
      const text = layer.textOf(field.text(row)) || "none";
      counts.set(text, (counts.get(text) ?? 0) + (byFrames ? records.framesOn(isChosen, row) : 1));
    }
    const total = sum([...counts.values()]);
    const row = ([text, count]) => barRow(text, bar(0, count / total), [whole(count)]);
    const list = growingList([...counts].sort(order), row, layer.letters ? 12 : 5, "bars");
    return section(id, `${byFrames ? "frame" : records.noun}s by ${name}`, list);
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
      const open = (event) => this.go.pick({ record }, { adds: isAdding(event) });
      return [
        buttonRow(ids.text(record), note && `· ${note}`, [value(record)], open),
        arrivals && this.#keeper({ record }, "keep", "chip"),
      ];
    };
    return growingList(rows, row, first, "records");
  }

  #place(row) {
    const { ofSequences, nodes, alarmCounts } = this.records;
    if (alarmCounts) return counted(alarmCounts[row], "alarm");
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
