// The items or sequences of records.py, each known by its row, and the frames of sequences.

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
    if (!this.frames) return;
    /** The first frame of each stay, and then the number of frames. */
    this.arrivals = new Float64Array(this.frames.length + 1);
    for (let stay = 0; stay < this.frames.length; stay++) {
      this.arrivals[stay + 1] = this.arrivals[stay] + this.frames[stay];
    }
  }

  field(name) {
    return this.fields.find((field) => field.name === name);
  }

  where(test) {
    const rows = [];
    for (let row = 0; row < this.listed; row++) if (test(row)) rows.push(row);
    return rows;
  }

  /** The items on some nodes, nearest first, or the sequences that visit them, longest stay first. */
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

/** The time of each frame, from time.py's times at some of them. */
class Clock {
  constructor(clock) {
    Object.assign(this, clock);
    this.rises = this.times.every((time, knot) => !knot || time >= this.times[knot - 1]);
  }

  time(frame) {
    return Clock.#between(this.frames, this.times, placeAmong(this.frames, frame), frame);
  }

  text(frame) {
    return timeText(this.time(frame), this.dates);
  }

  /** The inverse of `time` between two frames, within which times rise. */
  frame(time, from, to) {
    const [first, last] = [from, to].map((frame) => placeAmong(this.frames, frame));
    const knot = first + placeAmong(this.times.subarray(first, last + 1), time);
    return Clock.#between(this.times, this.frames, knot, time);
  }

  static #between(xs, ys, knot, x) {
    const slope = (ys[knot + 1] - ys[knot]) / (xs[knot + 1] - xs[knot]);
    return ys[knot] + (Number.isFinite(slope) ? slope * (x - xs[knot]) : 0);
  }
}
