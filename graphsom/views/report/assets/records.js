// The items or sequences of records.py, each known by its row, and the frames of sequences.

/** The sum of the lengths before each, and then that of all. */
function startsOf(lengths) {
  const starts = new Float64Array(lengths.length + 1);
  for (let at = 0; at < lengths.length; at++) starts[at + 1] = starts[at] + lengths[at];
  return starts;
}

/** A column of the records, as text. */
class Field {
  constructor(field) {
    Object.assign(this, field);
  }

  code(row) {
    return this.codes ? this.codes[row] : row;
  }

  text(row) {
    return this.texts[this.code(row)];
  }

  /** Which of its different texts pass a test. */
  passing(test) {
    const passes = new Uint8Array(this.texts.length);
    for (let code = 0; code < passes.length; code++) passes[code] = test(this.texts[code]);
    return passes;
  }
}

class Records {
  static async open(about) {
    if (!about) return undefined;
    const [own, misplaced, ...fields] = await Promise.all(
      [about, about.misplaced, ...about.fields].map(unpacked),
    );
    return new Records({ ...own, misplaced, fields: fields.map((field) => new Field(field)) });
  }

  constructor(about) {
    Object.assign(this, about);
    this.ofSequences = this.noun === "sequence";
    [this.ids, this.labels] = [this.field("id"), this.field("label")];
    /** The first frame of each stay, and then the number of frames. */
    this.arrivals = this.frames && startsOf(this.frames);
  }

  /** Sets the `alarmCounts` of the sequences, and puts their rows `byAlarms`, the most first. */
  countAlarms(alarms) {
    const counts = (this.alarmCounts = new Uint32Array(this.listed));
    for (const { sequence } of alarms) counts[sequence]++;
    this.byAlarms = upTo(this.listed).sort((a, b) => counts[b] - counts[a]);
  }

  /** What the user's table calls the column of a role, such as "label". */
  nameOf(role) {
    const names = [this.sourceNames[role]].flat();
    return names.every((name) => typeof name === "string") ? names.join(" ") : undefined;
  }

  field(name) {
    return this.fields.find((field) => field.name === name);
  }

  where(test) {
    const rows = [];
    for (let row = 0; row < this.listed; row++) if (test(row)) rows.push(row);
    return rows;
  }

  /**
   * The items on some nodes, nearest first, or the sequences that visit them, longest stay first.
   */
  on(isChosen) {
    if (!this.nodes) return [];
    if (!this.ofSequences) {
      const rows = this.where((row) => isChosen[this.nodes[row]]);
      return rows.sort((a, b) => this.errors[a] - this.errors[b]);
    }
    const frames = upTo(this.listed).map((row) => this.framesOn(isChosen, row));
    return this.where((row) => frames[row]).sort((a, b) => frames[b] - frames[a]);
  }

  framesOn(isChosen, row) {
    let total = 0;
    for (let stay = this.starts[row]; stay < this.starts[row + 1]; stay++) {
      if (isChosen[this.nodes[stay]]) total += this.frames[stay];
    }
    return total;
  }

  /** The first frame of a sequence, and the one after its last. */
  span(row) {
    return [this.firstFrames[row], this.firstFrames[row + 1]];
  }

  sequenceAt(frame) {
    return Math.min(placeAmong(this.firstFrames, frame), this.listed - 1);
  }

  nodeAt(frame) {
    return this.nodes[placeAmong(this.arrivals, frame)];
  }

  /** The number of frames of a sequence. */
  length(row) {
    return this.firstFrames[row + 1] - this.firstFrames[row];
  }

  /** Calls `visit(node, frames, first)` for each stay between two frames, cut to fit. */
  eachStay(from, to, visit) {
    const { arrivals, nodes } = this;
    if (!arrivals) return;
    for (
      let stay = placeAmong(arrivals, from);
      stay < nodes.length && arrivals[stay] < to;
      stay++
    ) {
      const first = Math.max(from, arrivals[stay]);
      visit(nodes[stay], Math.min(to, arrivals[stay + 1]) - first, first);
    }
  }
}

/** Runs of frames or of items, in order. */
class Runs {
  firsts = [];
  stops = [];
  size = 0;

  static of(rows) {
    return rows.reduce((runs, row) => runs.add(row, row + 1), new Runs());
  }

  /** All that is in any of several. */
  static union(several) {
    const runs = several.flatMap((own) => own.firsts.map((first, at) => [first, own.stops[at]]));
    const all = new Runs();
    for (const [first, stop] of runs.sort((a, b) => a[0] - b[0])) {
      const from = Math.max(first, all.stops.at(-1) ?? first);
      if (from < stop) all.add(from, stop);
    }
    return all;
  }

  add(first, stop) {
    if (this.stops.at(-1) === first) {
      this.stops[this.stops.length - 1] = stop;
    } else {
      this.firsts.push(first);
      this.stops.push(stop);
    }
    this.size += stop - first;
    return this;
  }

  forEach(visit) {
    this.firsts.forEach((first, run) => visit(first, this.stops[run]));
  }
}
