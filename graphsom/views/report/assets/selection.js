// What a reader's pick selects, and the columns that set that apart from the rest.

/**
 * Each method gives a selection, with as much of this as applies:
 * `title`; `rows` of the records; `frames`, as Runs; `nodes` that were picked themselves; and
 * `weights`, how much of the selection lies on each node.
 */
class Selector {
  constructor(data) {
    Object.assign(this, data, { size: data.layout.centres.length });
    this.search = this.records && new Search(this.records);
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
    return { kind, which, ...this[`of${kind[0].toUpperCase()}${kind.slice(1)}`](which) };
  }

  ofNodes(nodes) {
    const isChosen = new Uint8Array(this.size);
    for (const node of nodes) isChosen[node] = 1;
    const title = nodes.length === 1 ? `Node ${nodes[0]}` : counted(nodes.length, "node");
    const weights = this.everything.map((weight, node) => weight * isChosen[node]);
    const found = { title, nodes, isChosen, weights };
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
    if (!field) return { ...this.ofNodes(nodes), title };
    const texts = new Set(nodes.map((node) => layer.texts[node]));
    const passes = field.passing((text) => texts.has(text));
    return { title, ...this.#ofRows(this.records.where((row) => passes[field.code(row)])) };
  }

  ofSearch(query) {
    const { rows, ...reading } = this.search.find(query);
    const title = `${counted(rows.length, this.records.noun)} found`;
    return { title, ...reading, ...this.#ofRows(rows) };
  }

  ofRecord(row) {
    return { title: this.records.ids.text(row), ...this.#ofRows([row]) };
  }

  ofMisplaced() {
    const rows = [...this.records.misplaced.rows];
    return { title: `${counted(rows.length, "item")} among another label`, ...this.#ofRows(rows) };
  }

  ofStretch([from, to]) {
    return { title: counted(to - from, "frame"), ...this.#ofFrames(new Runs().add(from, to)) };
  }

  ofAlarm(number) {
    const { first, frames, kind } = this.alarms[number];
    return { ...(first >= 0 && this.ofStretch([first, first + frames])), title: `Alarm: ${kind}` };
  }

  ofState(state) {
    const title = `State ${state}`;
    if (!this.timeline?.states) return { title };
    const [{ states, stateStarts }, frames] = [this.timeline, new Runs()];
    states.forEach((own, at) => own === state && frames.add(stateStarts[at], stateStarts[at + 1]));
    return { title, ...this.#ofFrames(frames) };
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
    const size = ({ gap, spread }) => Math.abs(gap) * (this.patterns ? spread : 1);
    return compared.filter(({ gap }) => Number.isFinite(gap)).sort((a, b) => size(b) - size(a));
  }

  #ofRows(rows) {
    const { records } = this;
    if (records.ofSequences) {
      const frames = rows.reduce((runs, row) => runs.add(...records.span(row)), new Runs());
      return { ...this.#ofFrames(frames), rows };
    }
    const weights = new Float64Array(this.size);
    for (const row of rows) weights[records.nodes[row]]++;
    return { rows, weights };
  }

  #ofFrames(frames) {
    if (!this.records.nodes) return { frames };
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
