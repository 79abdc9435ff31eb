// What a reader's pick selects, and the columns that set that apart from the rest.

const sortedOnce = (numbers) => [...new Set(numbers)].sort((a, b) => a - b);

/**
 * Each `of` method gives a selection, with as much of this as applies:
 * - `title`, a fuller `caption` for a figure, and a `name` for files;
 * - `rows` of the records, and `frames`, as Runs;
 * - `nodes`, if it is all that lies on them, and the `outlined` ones that were picked themselves;
 * - `weights`, how much of it lies on each node, and the nodes that it has `lit`;
 * - its one `alarm`, `state` or `period`, and the `alarms` and `segments` that lie within it.
 */
class Selector {
  #sizes = new Map();

  constructor(data) {
    Object.assign(this, data, { size: data.layout.centres.length });
    this.search = new Search(data);
    this.everything = this.hits ?? new Array(this.size).fill(1);
    if (!this.records?.nodes) return;
    const { nodes, frames } = this.records;
    this.everything = new Float64Array(this.size);
    for (let stay = 0; stay < nodes.length; stay++)
      this.everything[nodes[stay]] += frames?.[stay] ?? 1;
  }

  /** `pick` has one key, which names a method here. */
  select(pick) {
    const [[kind, which]] = Object.entries(pick);
    const found = this[`of${kind[0].toUpperCase()}${kind.slice(1)}`](which);
    const { title, nodes, weights } = found;
    const lit = nodes ?? upTo(this.size).filter((node) => weights?.[node]);
    return { kind, which, caption: title, name: title, outlined: nodes, lit, ...found };
  }

  /**
   * The pick that is an old one and a new one together. With `toggles`, a node that is there
   * already is taken out, as any other part is. It is null if nothing is left.
   */
  joined(old, pick, toggles) {
    const [before, added] = [old, pick].map((own) => this.select(own));
    if (!["nodes", "frames", "rows"].some((part) => before[part] && added[part])) return pick;
    let parts = old.union ?? [old];
    if (pick.nodes) {
      const isOut = (nodes) => toggles && nodes?.includes(pick.nodes[0]);
      if (isOut(before.nodes)) parts = [{ nodes: before.nodes }];
      const chosen = parts.flatMap((part) => part.nodes ?? []);
      const nodes = isOut(chosen)
        ? chosen.filter((node) => node !== pick.nodes[0])
        : sortedOnce([...chosen, ...pick.nodes]);
      parts = [...parts.filter((part) => !part.nodes), ...(nodes.length ? [{ nodes }] : [])];
    } else {
      const others = parts.filter((part) => !same(part, pick));
      parts = others.length < parts.length ? others : [...parts, pick];
    }
    return parts.length > 1 ? { union: parts } : (parts[0] ?? null);
  }

  ofUnion(picks) {
    const parts = picks.map((pick) => this.select(pick));
    const all = (name) => parts.every((part) => part[name]);
    const merged = (name) => sortedOnce(parts.flatMap((part) => part[name] ?? []));
    let found;
    if (all("nodes")) found = this.ofNodes(merged("nodes"));
    else if (this.records.arrivals) found = this.#ofFrames(Runs.union(parts.map((p) => p.frames)));
    else found = this.#ofRows(merged("rows"));
    if (all("rows")) found.rows ??= merged("rows");
    const [title, caption, name] = ["title", "caption", "name"].map((words) =>
      parts.map((part) => part[words]).join(" + "),
    );
    return { ...found, title, caption, name, outlined: merged("outlined") };
  }

  ofNodes(nodes) {
    const isChosen = new Uint8Array(this.size);
    for (const node of nodes) isChosen[node] = 1;
    const title = nodes.length === 1 ? `Node ${nodes[0]}` : counted(nodes.length, "node");
    const weights = this.everything.map((weight, node) => weight * isChosen[node]);
    const found = { title, nodes, isChosen, weights };
    if (nodes.length > 1) found.name = `nodes ${sortedOnce(nodes).join(" ")}`;
    if (this.records?.nodes) found.rows = this.records.on(isChosen);
    if (this.records?.arrivals) {
      found.frames = new Runs();
      this.records.eachStay(0, Infinity, (node, frames, first) => {
        if (isChosen[node]) found.frames.add(first, first + frames);
      });
    }
    return found;
  }

  /** An entry of a legend: a state, the records with its value, or else its nodes. */
  ofGroup([place, code]) {
    const layer = this.layers.all[place];
    const nodes = upTo(this.size).filter((node) => layer.codes[node] === code);
    const title = `${layer.name}: ${layer.groups[code]?.name ?? "none"}`;
    const field = layer.field && code >= 0 && this.records.field(layer.field);
    if (!field) return { ...this.ofNodes(nodes), title, name: title };
    const texts = new Set(nodes.map((node) => layer.texts[node]));
    const passes = field.passing((text) => texts.has(layer.textOf(text)));
    return { title, ...this.#ofRows(this.records.where((row) => passes[field.code(row)])) };
  }

  /** For a layer of groups, how much each entry of its legend selects: `counts` of a `noun`. */
  sizesOf(layer) {
    if (layer.groups && !this.#sizes.has(layer)) this.#sizes.set(layer, this.#count(layer));
    return this.#sizes.get(layer);
  }

  #count(layer) {
    const { codes, texts, field: name, ofStates } = layer;
    const [counts, { records }] = [new Map(), this];
    const add = (code, count) => counts.set(code, (counts.get(code) ?? 0) + count);
    if (ofStates && this.segments) {
      for (const { state, frames } of this.segments) add(state, frames);
      return { counts, noun: "frame" };
    }
    if (!name) {
      codes.forEach((code, node) => add(code, this.everything[node]));
      return { counts, noun: this.hits || records?.nodes ? this.rowNoun : "node" };
    }
    const [field, codeOf] = [
      records.field(name),
      new Map(texts.map((t, node) => [t, codes[node]])),
    ];
    const groups = field.texts.map((text) => codeOf.get(layer.textOf(text)));
    for (let row = 0; row < records.listed; row++) add(groups[field.code(row)], 1);
    counts.set(-1, records.on(codes.map((code) => code < 0)).length);
    return { counts, noun: records.noun };
  }

  ofSearch(query) {
    const name = `search ${query}`;
    const state = !this.search.named("state") && query.match(/^state[:\s]\s*(\d+)$/i)?.[1];
    if (this.states?.all[state]) return this.ofState(Number(state));
    const { rows, nodes, ...reading } = this.search.find(query);
    const found = nodes ? this.ofNodes(nodes) : this.#ofRows(rows);
    const count = nodes ? counted(nodes.length, "node") : counted(rows.length, this.records.noun);
    const title = nodes?.length === 1 ? found.title : `${count} found`;
    return { ...found, ...reading, title, name, caption: `${count} where ${reading.read}` };
  }

  ofRecord(row) {
    return { title: this.records.ids.text(row), ...this.#ofRows([row]) };
  }

  /** Those that `agree` with their node or those that do not, the clearest cases first. */
  ofMisplaced(agree) {
    const { misplaced } = this.records;
    const rows = misplaced.rows.filter((_, at) => misplaced.agree[at] === agree);
    const how = agree ? "on a node among another label" : "that disagree with their node";
    return { title: `Items ${how}: ${whole(rows.length)}`, ...this.#ofRows(rows) };
  }

  ofStretch([from, to]) {
    const [title, name] = [counted(to - from, "frame"), this.stretchName([from, to])];
    const alarms = this.alarms?.filter(({ first, frames }) => first < to && first + frames > from);
    const found = this.#ofFrames(new Runs().add(from, to));
    return { title, name, caption: `${title}, ${name}`, alarms, ...found };
  }

  ofAlarm(number) {
    const alarm = this.alarms[number];
    const { first, frames, kind } = alarm;
    const name = `Alarm at ${this.startName(alarm)}`;
    const found = first >= 0 && this.#ofFrames(new Runs().add(first, first + frames));
    return { ...found, title: `Alarm: ${kind}`, name, caption: `${name} (${kind})`, alarm };
  }

  ofState(state) {
    const segments = this.segments?.filter((own) => own.state === state);
    const frames = new Runs();
    const { states = [], stateStarts } = this.timeline ?? {};
    states.forEach((own, at) => own === state && frames.add(stateStarts[at], stateStarts[at + 1]));
    const title = this.states.all[state].name.replace(/^state /, "State ");
    return { title, state, segments, ...(stateStarts && this.#ofFrames(frames)) };
  }

  /** One stay in a state, as a store keeps it. */
  ofSegment(number) {
    const segment = this.segments[number];
    const title = `A stay in ${this.states.all[segment.state].name}`;
    const name = `${title} from ${this.startName(segment)}`;
    return { title, name, caption: name, segments: [segment] };
  }

  /** What a store has between two times, in all the sequences. */
  ofPeriod([start, stop]) {
    const within = (all) => all?.filter((own) => own.start <= stop && own.stop >= start);
    const title = this.times.between(this.times.text(start), this.times.text(stop));
    const found = { alarms: within(this.alarms), segments: within(this.segments) };
    return { title, period: { start, stop }, ...found };
  }

  /** When an alarm or a segment starts and, if there are several, in which sequence. */
  startName({ sequence, start }) {
    const { ids, listed } = this.records;
    return this.times.text(start) + (listed > 1 ? `, ${ids.text(sequence)}` : "");
  }

  momentName(frame) {
    const [{ records }, { clock }] = [this, this.timeline];
    const row = records.sequenceAt(frame);
    const time = clock ? clock.text(frame) : `frame ${whole(frame - records.firstFrames[row])}`;
    return records.listed > 1 && !clock?.rises ? `${records.ids.text(row)}, ${time}` : time;
  }

  stretchName([from, to]) {
    return this.times.between(this.momentName(from), this.momentName(to - 1));
  }

  /**
   * Each column's mean `inside` the selection and `outside`, the most different first. The `gap`
   * is in standard deviations. Without the data's values, a row counts with those of its node.
   */
  contrast({ rows, frames, weights }) {
    let moments;
    if (this.columns.length && (frames || rows)) {
      const runs = frames ?? Runs.of(rows);
      moments = this.columns.map((column) => {
        column.moments ??= momentsOf(column.values, new Runs().add(0, column.values.length));
        return [column.name, momentsOf(column.values, runs, column.moments.origin), column.moments];
      });
    } else {
      moments = (weights ? this.layers.in("Columns") : []).map(({ name, values }) => [
        name,
        weightedMoments(values, weights),
        weightedMoments(values, this.everything),
      ]);
    }
    const compared = moments.map(([name, part, all]) => {
      const spread = Math.sqrt(all.squares / all.count - (all.total / all.count) ** 2);
      const inside = all.origin + part.total / part.count;
      const outside = all.origin + (all.total - part.total) / (all.count - part.count);
      return { name, inside, outside, spread, gap: (inside - outside) / spread };
    });
    // A field's cells share their units, and one that hardly varies would have the widest gap.
    const size = ({ gap, spread }) => Math.abs(gap) * (this.layers.pattern ? spread : 1);
    return compared.filter(({ gap }) => Number.isFinite(gap)).sort((a, b) => size(b) - size(a));
  }

  #ofRows(rows) {
    const { records } = this;
    if (records.ofSequences) {
      const chosen = new Set(rows);
      const [alarms, segments] = [this.alarms, this.segments].map((all) =>
        all?.filter(({ sequence }) => chosen.has(sequence)),
      );
      const frames = sortedOnce(rows).reduce(
        (runs, row) => runs.add(...records.span(row)),
        new Runs(),
      );
      return { ...(records.nodes && this.#ofFrames(frames)), rows, alarms, segments };
    }
    const weights = new Float64Array(this.size);
    for (const row of rows) weights[records.nodes[row]]++;
    return { rows, weights };
  }

  #ofFrames(frames) {
    const weights = new Float64Array(this.size);
    frames.forEach((from, to) =>
      this.records.eachStay(from, to, (node, count) => (weights[node] += count)),
    );
    return { frames, weights };
  }
}

/** Sums are taken from an `origin` among the values, so that large values lose no digits. */
function momentsOf(values, runs, origin = values.find((value) => !Number.isNaN(value))) {
  let [count, total, squares] = [0, 0, 0];
  runs.forEach((first, stop) => {
    for (let at = first; at < stop; at++) {
      const value = values[at] - origin;
      if (Number.isNaN(value)) continue;
      count++;
      total += value;
      squares += value * value;
    }
  });
  return { origin, count, total, squares };
}

function weightedMoments(values, weights) {
  const moments = { origin: values[0], count: 0, total: 0, squares: 0 };
  weights.forEach((weight, node) => {
    const value = values[node] - moments.origin;
    moments.count += weight;
    moments.total += weight * value;
    moments.squares += weight * value * value;
  });
  return moments;
}
