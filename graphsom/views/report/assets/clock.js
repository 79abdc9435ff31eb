// Times: how they are written, the time of each frame, and round times for an axis.
// A date is an instant in milliseconds, and a time of day is in seconds.

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
const MONTH = 30.44 * DAY;
const TIME_STEPS = [
  ...[1, 2, 5, 10, 15, 30].flatMap((count) => [count * SECOND, count * MINUTE]),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 4, 7, 14].map((count) => count * DAY),
];

const padded = (number, digits = 2) => String(number).padStart(digits, "0");

/** Writes a log's times in the log's own time zone. */
class Times {
  #offsets = new Map();

  constructor({ dates, hours, zone }) {
    Object.assign(this, { dates, hours, zone, inMilliseconds: hours ? SECOND : 1 });
    if (!zone || /^[+-]/.test(zone)) return;
    this.format = new Intl.DateTimeFormat("en", { timeZone: zone, timeZoneName: "longOffset" });
  }

  /** Such as "+02:00", or "" if the log has no zone. Clocks change only on the quarter hour. */
  #suffix(time) {
    if (!this.format) return this.zone ?? "";
    const quarter = Math.floor(time / (15 * MINUTE));
    if (!this.#offsets.has(quarter)) {
      this.#offsets.set(quarter, this.format.format(time).split("GMT")[1] || "+00:00");
    }
    return this.#offsets.get(quarter);
  }

  #offset(time) {
    const [, sign, hours, minutes, seconds = 0] =
      this.#suffix(time).match(/([+-])(\d\d):?(\d\d)(?::(\d\d))?/) ?? [];
    return sign ? Number(`${sign}1`) * (hours * HOUR + minutes * MINUTE + seconds * SECOND) : 0;
  }

  /** How many decimals of a second a time has: 0, 3 or 6. */
  decimals(time) {
    const micros = Math.round(time * this.inMilliseconds * 1000);
    return micros % 1000 ? 6 : micros % 1e6 ? 3 : 0;
  }

  /** As the clock on the wall shows it. */
  local(time, decimals = this.decimals(time)) {
    if (!this.dates && !this.hours) return String(Number(time.toPrecision(15)));
    if (this.hours && time < 0) return `-${this.local(-time, decimals)}`;
    const micros = Math.round((time * this.inMilliseconds + this.#offset(time)) * 1000);
    const seconds = Math.floor(micros / 1e6);
    const fraction = decimals ? `.${padded(micros - 1e6 * seconds, 6).slice(0, decimals)}` : "";
    const text = new Date(seconds * SECOND).toISOString().replace("T", " ").slice(0, -5) + fraction;
    return this.dates ? text : padded(Math.floor(seconds / 3600)) + text.slice(13);
  }

  /** With its offset from UTC, if it has one. */
  text(time, decimals) {
    return this.local(time, decimals) + this.#suffix(time);
  }

  /** A function that writes times like these all in one form, which a program can read back. */
  writer(times) {
    if (this.dates && !this.zone && times.every((time) => time % DAY === 0)) {
      return (time) => this.local(time).slice(0, -9);
    }
    const decimals = greatest(times.map((time) => this.decimals(time)));
    return (time) => this.text(time, decimals);
  }

  /** Two times, of which the second does not repeat the day. */
  between(first, last) {
    const day = first.match(/^\d{4}-\d\d-\d\d /)?.[0];
    return `${first} to ${day && last.startsWith(day) ? last.slice(day.length) : last}`;
  }

  /** A length of time. */
  lasting(length) {
    if (!this.dates && !this.hours) return figure(length);
    const units = Object.entries({ days: DAY, h: HOUR, min: MINUTE, s: SECOND });
    const milliseconds = length * this.inMilliseconds;
    const [name, unit] = units.find(([, each]) => milliseconds >= 2 * each) ?? units.at(-1);
    return `${figure(Number((milliseconds / unit).toPrecision(2)))} ${name}`;
  }

  /** About `count` times from `low` to `high` that are round on the clock on the wall. */
  round(low, high, count) {
    if (!this.dates && !this.hours) return roundNumbers(low, high, count);
    const local = [low, high].map((time) => time * this.inMilliseconds + this.#offset(time));
    return roundTimes(...local, count).map(
      (time) => (time - this.#offset(time - this.#offset(time))) / this.inMilliseconds,
    );
  }
}

/** The time of each frame, from time.py's times at some of them. */
class Clock {
  /** If each sequence has a time of its own, the pause before its first frame is no gap. */
  constructor(clock, format, firstFrames = []) {
    Object.assign(this, clock, { format });
    this.rises = this.times.every((time, knot) => !knot || time >= this.times[knot - 1]);
    const firsts = new Set(this.rises ? [] : firstFrames);
    this.gaps = Array.from(clock.gaps ?? []).filter((frame) => !firsts.has(frame));
  }

  time(frame) {
    return Clock.#between(this.frames, this.times, placeAmong(this.frames, frame), frame);
  }

  text(frame) {
    return this.format.text(this.time(frame));
  }

  /** A function from a frame to its time, in one form for all frames. */
  writer() {
    const nexts = this.frames.subarray(0, -1).map((frame) => this.time(frame + 1));
    const write = this.format.writer([...this.times, ...nexts]);
    return (frame) => write(this.time(frame));
  }

  /** The inverse of `time` between two frames, within which times rise. */
  frame(time, from, to) {
    const [first, last] = [from, to].map((frame) => placeAmong(this.frames, frame));
    const knot = first + placeAmong(this.times.subarray(first, last + 1), time);
    return Clock.#between(this.times, this.frames, knot, time);
  }

  /** Round times in each piece of a box, as `drawAxis` takes them. */
  ticks({ pieces }) {
    const { format } = this;
    return pieces.flatMap(({ from, to, width, pause }) => {
      const [low, high] = [this.time(from), this.time(to - 1)];
      const count = Math.max(pieces.length > 1 ? 1.5 : 3, Math.round(width / 110));
      const round = low < high ? format.round(low, high, count) : [];
      // After a gap, the first tick says when the log resumes.
      return (pause || !round.length ? [low, ...round] : round).map((time) => {
        const text = format.local(time).replace(/(\d\d:\d\d):00$/, "$1");
        const frame = low < high ? this.frame(time, from, to - 1) + 0.5 : from;
        return [frame, ...text.split(" ").reverse()];
      });
    });
  }

  static #between(xs, ys, knot, x) {
    const slope = (ys[knot + 1] - ys[knot]) / (xs[knot + 1] - xs[knot]);
    return ys[knot] + (Number.isFinite(slope) ? slope * (x - xs[knot]) : 0);
  }
}

/** Of some steps, the one that is closest in ratio to the wanted one. */
function closestStep(steps, wanted) {
  const gaps = steps.map((step) => Math.abs(Math.log(step / wanted)));
  return steps[gaps.indexOf(least(gaps))];
}

/** The multiples of a step from `low` to `high`. */
function multiples(step, low, high) {
  const [first, last] = [Math.ceil(low / step), Math.floor(high / step)];
  return upTo(last - first + 1).map((at) => (first + at) * step);
}

/** About `count` numbers from `low` to `high`, in steps of 1, 2 or 5 times a power of ten. */
function roundNumbers(low, high, count) {
  const wanted = (high - low) / count;
  const steps = [1, 2, 5, 10].map((digit) => digit * 10 ** Math.floor(Math.log10(wanted)));
  return multiples(closestStep(steps, wanted), low, high);
}

/** The same for instants in milliseconds: whole seconds, minutes, hours, days, months or years. */
function roundTimes(low, high, count) {
  const wanted = (high - low) / count;
  if (wanted < SECOND) return roundNumbers(low, high, count);
  if (wanted < 21 * DAY) return multiples(closestStep(TIME_STEPS, wanted), low, high);
  const [first, last] = [low, high].map((time) => {
    return 12 * new Date(time).getUTCFullYear() + new Date(time).getUTCMonth();
  });
  const months =
    wanted < 12 * MONTH
      ? multiples(closestStep([1, 2, 3, 6, 12], wanted / MONTH), first, last)
      : roundNumbers(first / 12, last / 12, count).map((year) => 12 * year);
  return months.map((month) => new Date(0).setUTCFullYear(0, month)).filter((time) => time >= low);
}
