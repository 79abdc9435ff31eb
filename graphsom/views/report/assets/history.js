// The alarms and segments that a store keeps, on one axis of time, with a lane for each sequence.

const MOST_LANES = 16;

class HistoryView extends Strip {
  constructor(data, go) {
    super(data, go);
    const all = [...(this.alarms ?? []), ...(this.segments ?? [])];
    const [first, last] = [
      least(all.map((own) => own.start)),
      greatest(all.map((own) => own.stop)),
    ];
    // Two frames may be the two sides of a gap, so they do not tell the step.
    const long = all.filter(({ start, stop, frames }) => frames > 2 && stop > start);
    const steps = Float64Array.from(
      long,
      (own) => (own.stop - own.start) / (own.frames - 1),
    ).sort();
    const { dates } = this.times;
    const step = steps[steps.length >> 1] ?? ((last - first) / 1000 || (dates ? MINUTE : 1));
    /** The time from one frame to the next, rounded, which is the unit of the axis. */
    this.step =
      dates && step > SECOND ? SECOND * Math.round(step / SECOND) : Number(step.toPrecision(2));
    // A store does not say when a detector's log began, so the axis has a margin around the alarms.
    const margin = this.segments ? 0 : Math.ceil((last - first) / this.step / 30 + 2);
    this.origin = first - margin * this.step;
    if (first >= 0 && !dates) this.origin = Math.max(this.origin, 0);
    this.length = Math.round((last - this.origin) / this.step) + 1 + margin;
    const frames = Float64Array.of(0, this.length);
    const times = frames.map((frame) => this.origin + frame * this.step);
    this.clock = new Clock({ frames, times }, this.times);
    this.start = { span: [0, this.length] };
    this.bySequence = new Map();
    for (const own of all) {
      if (!this.bySequence.has(own.sequence)) this.bySequence.set(own.sequence, [[], []]);
      this.bySequence.get(own.sequence)[Number("state" in own)].push(own);
    }
    this.gapsOf = new Map();
    for (const own of this.gaps) {
      if (!this.gapsOf.has(own.sequence)) this.gapsOf.set(own.sequence, []);
      this.gapsOf.get(own.sequence).push(own);
    }
  }

  /** Each segment with the span of each of its pieces between the gaps. Both are in order. */
  *#pieces(segments, gaps) {
    let next = 0;
    for (const own of segments) {
      let { start } = own;
      for (; gaps[next]?.stop <= own.stop; next++) {
        if (gaps[next].start < start) continue;
        yield [own, ...this.#spanOf({ start, stop: gaps[next].start })];
        start = gaps[next].stop;
      }
      yield [own, ...this.#spanOf({ start, stop: own.stop })];
    }
  }

  /** Where an alarm, a segment or a period lies on the axis. */
  #spanOf({ start, stop }) {
    return [start, stop + this.step].map((time) => (time - this.origin) / this.step);
  }

  framesOf(selection) {
    const { alarm, period, segments = [], alarms = [] } = selection ?? {};
    const stretches = alarm || period ? [alarm ?? period] : [...segments, ...alarms];
    return Runs.union(stretches.map((own) => new Runs().add(...this.#spanOf(own))));
  }

  /** The sequences that have a lane: if too many, the selected ones and those with most alarms. */
  get #rows() {
    const { records, selection } = this;
    const selected = new Set(selection?.rows ?? [selection?.alarm?.sequence]);
    const usual = (records.byAlarms ?? upTo(records.listed)).slice(0, MOST_LANES);
    const more = [...selected].filter((row) => row < records.listed && !usual.includes(row));
    return [...usual.sort((a, b) => a - b), ...more.slice(0, MOST_LANES)];
  }

  summary() {
    const [count, { listed }] = [this.#rows.length, this.records];
    const some = `${count} of ${counted(listed, "sequence")}; search for the others. `;
    return `${count < listed ? some : ""}Drag to choose a period.`;
  }

  spanName([from, to]) {
    return this.times.between(this.clock.text(from), this.clock.text(to - 1));
  }

  lanes() {
    const { records, selection, colours } = this;
    const chosen = new Set(selection?.period ? [] : (selection?.segments ?? []));
    const rows = new Set(selection?.rows ?? [selection?.alarm?.sequence]);
    return this.#rows.map((row) => ({
      row,
      name: records.listed > 1 ? records.ids.text(row) : this.alarms ? "alarms" : "state",
      ink: rows.has(row) ? colours.out : colours.ink,
      height: this.alarms && this.segments ? 34 : 24,
      draw: (context, box) => {
        const [alarms, segments] = this.bySequence.get(row) ?? [[], []];
        const top = box.top + box.height - (this.segments ? 22 : 2);
        const [band, gaps] = [{ ...box, top, height: 22 }, this.gapsOf.get(row) ?? []];
        this.#drawSegments(context, band, this.#pieces(segments, gaps), chosen);
        this.#nameGaps(context, band, gaps);
        this.#drawAlarms(context, { ...box, top: box.top + 3, height: top - box.top - 3 }, alarms);
      },
    }));
  }

  /**
   * Those that are not `chosen` are pale, if any are. Each pixel shows the first that reaches it.
   */
  #drawSegments(context, box, pieces, chosen) {
    let painted = box.left;
    for (const [own, first, stop] of pieces) {
      const right = Math.round(xOf(box, Math.min(stop, box.to)));
      if (right <= painted || first >= box.to) continue;
      const x = Math.min(Math.max(painted, Math.round(xOf(box, first))), right - 1);
      const { colour, ink } = this.states.all[own.state];
      const isPale = chosen.size > 0 && !chosen.has(own);
      const style = isPale ? { colour: paled(colour, 0.75), ink: FAINT_INK } : { colour, ink };
      drawStay(context, box, { ...style, x, width: right - x, mark: String(own.state) });
      painted = right;
    }
  }

  /** Says how long each gap lasted, if there is room. */
  #nameGaps(context, box, gaps) {
    for (const { start, stop } of gaps) {
      const span = this.#spanOf({ start: start + this.step, stop: stop - this.step });
      const [x, right] = span.map((frame) => xOf(box, clamp(frame, box.from, box.to)));
      if (right - x < WIDEST_GAP) continue;
      const mark = `gap of ${this.times.lasting(stop - start)}`;
      drawStay(context, box, { x, width: right - x, colour: "white", ink: FAINT_INK, mark });
    }
  }

  #drawAlarms(context, box, alarms) {
    for (const own of alarms) {
      context.fillStyle = own.accepted ? this.colours.faint : this.colours.alarm;
      fillFrames(context, box, ...this.#spanOf(own), 3);
    }
  }

  drawUnder(context, box) {
    const { alarm, period } = this.selection ?? {};
    context.fillStyle = paled(this.colours.expected, 0.75);
    if (alarm || period) fillFrames(context, box, ...this.#spanOf(alarm ?? period), 9);
  }

  drawOver(context, box) {
    drawAxis(context, box, this.clock.ticks(box));
  }

  legend() {
    const { alarms, colours } = this;
    const entries = [
      alarms && { name: "alarm", colour: colours.alarm },
      alarms?.some((own) => own.accepted) && { name: "accepted alarm", colour: colours.faint },
    ];
    return [{ entries: entries.filter(Boolean) }];
  }

  /** The nearest alarm, if it is near, and the segment at a place. */
  #at(frame, { row }) {
    const [[alarms, segments], { slack }] = [this.bySequence.get(row) ?? [[], []], this];
    const gap = (own) => {
      const [first, stop] = this.#spanOf(own);
      return Math.max(first - frame - 0.5, frame + 0.5 - stop, 0);
    };
    const near = alarms.filter((own) => gap(own) <= slack).sort((a, b) => gap(a) - gap(b));
    const time = this.clock.time(frame);
    const isStopped = this.gapsOf.get(row)?.some(({ start, stop }) => start < time && time < stop);
    return [near[0], isStopped ? undefined : segments.find((own) => !gap(own))];
  }

  factsAt(frame, lane) {
    const [alarm, segment] = this.#at(frame, lane);
    return [
      this.clock.text(frame),
      this.records.listed > 1 && [this.records.nameOf("sequence") ?? "sequence", lane.name],
      segment && ["state", segment.state],
      alarm && ["alarm", `${alarm.kind}: ${alarm.columns.join(", ")}`],
    ];
  }

  pickAt(frame, lane) {
    const [alarm, segment] = this.#at(frame, lane);
    if (alarm) return { alarm: alarm.number };
    return segment ? { segment: this.segments.indexOf(segment) } : { record: lane.row };
  }

  pickOf([from, to]) {
    return { period: [this.clock.time(from), this.clock.time(to - 1)] };
  }
}
