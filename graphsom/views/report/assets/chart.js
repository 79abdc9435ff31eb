// Draws numbers against frames on a canvas. A box is `{left, top, width, height, from, to}`, the
// last two being the frames at its sides. Frame f fills the width from f to f + 1.

const GRID = "#e1e4ea";
const FAINT_INK = "#5b6575";

const xOf = (box, frame) => box.left + ((frame - box.from) * box.width) / (box.to - box.from);

/** For each pixel or, if there are fewer, each frame: its middle, its least and greatest value. */
function envelope(values, { from, to, width }) {
  const count = Math.min(to - from, Math.ceil(width));
  return upTo(count).map((bin) => {
    const [first, stop] = [bin, bin + 1].map((at) => from + Math.floor((at * (to - from)) / count));
    let [low, high] = [Infinity, -Infinity];
    for (let frame = first; frame < stop; frame++) {
      const value = values[frame];
      if (value < low) low = value;
      if (value > high) high = value;
    }
    return { frame: (first + stop) / 2, low, high };
  });
}

/**
 * A line through the least and greatest value of each pixel, so that no spike is lost. The scale
 * also takes in the values `including`, and is bent by `warp`. It gives the ends of that scale,
 * and the function from a value to its height.
 */
function drawLine(
  context,
  box,
  values,
  { colour, including = [], warp = (value) => value, under },
) {
  const bins = envelope(values, box);
  const low = Math.min(...bins.map((bin) => bin.low), ...including);
  const high = Math.max(...bins.map((bin) => bin.high), ...including);
  const share = (value) =>
    high > low ? (warp(value) - warp(low)) / (warp(high) - warp(low)) : 0.5;
  const yOf = (value) => box.top + 3 + (box.height - 6) * (1 - share(value));
  under?.(yOf);
  context.beginPath();
  bins.forEach((bin, at) => {
    if (bin.low > bin.high) return;
    const [x, isJoined] = [xOf(box, bin.frame), bins[at - 1]?.low <= bins[at - 1]?.high];
    context[isJoined ? "lineTo" : "moveTo"](x - 0.3, yOf(bin.low));
    context.lineTo(x + 0.3, yOf(bin.high));
  });
  Object.assign(context, { strokeStyle: colour, lineWidth: 1, lineJoin: "round" });
  context.stroke();
  return { low, high, yOf };
}

/** The ends of a line's scale, to the left of its box. */
function drawScale(context, box, { low, high }) {
  if (low > high) return;
  Object.assign(context, { fillStyle: FAINT_INK, textAlign: "right", font: `10px ${FONT}` });
  context.fillText(figure(high, high - low), box.left - 5, box.top + 7);
  if (high > low) context.fillText(figure(low, high - low), box.left - 5, box.top + box.height - 6);
}

/** Colours each pixel by the stay at its middle, and marks the stays that are wide enough. */
function drawStays(context, box, starts, styleOf) {
  const runs = [];
  for (let x = 0; x < box.width; x++) {
    const frame = box.from + ((x + 0.5) * (box.to - box.from)) / box.width;
    const style = styleOf(placeAmong(starts, frame));
    if (runs.at(-1)?.colour === style.colour) runs.at(-1).width++;
    else runs.push({ ...style, x: box.left + x, width: 1 });
  }
  Object.assign(context, { textAlign: "center", font: `11px ${FONT}` });
  for (const { x, width, colour, mark, ink } of runs) {
    context.fillStyle = colour;
    context.fillRect(x, box.top + 2, width, box.height - 4);
    if (!mark || context.measureText(mark).width + 6 > width) continue;
    context.fillStyle = ink;
    context.fillText(mark, x + width / 2, box.top + box.height / 2 + 0.5);
  }
}

/** Fills the box's height between two frames, at least `least` pixels wide. */
function fillFrames(context, box, first, stop, least = 1) {
  if (stop <= box.from || first >= box.to) return;
  const [left, right] = [first, stop].map((frame) => xOf(box, clamp(frame, box.from, box.to)));
  const width = Math.max(right - left, least);
  context.fillRect((left + right - width) / 2, box.top, width, box.height);
}

/** Round times, or frames within a sequence, or else the ids of the sequences, under a box. */
function drawAxis(context, box, records, clock) {
  Object.assign(context, { fillStyle: FAINT_INK, textAlign: "left", font: `11px ${FONT}` });
  let free = -Infinity;
  for (const [frame, text] of ticks(box, records, clock)) {
    const [x, y] = [xOf(box, frame), box.top + box.height];
    const end = x + 3 + context.measureText(text).width;
    if (frame < box.from || x < free || end > box.left + box.width + 6) continue;
    context.fillRect(x, y, 1, 14);
    context.fillText(text, x + 3, y + 10);
    free = end + 8;
  }
}

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
const MONTH = 30.44 * DAY;
const TIME_STEPS = [
  ...[1, 2, 5, 10, 15, 30].flatMap((count) => [count * SECOND, count * MINUTE]),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 4, 7, 14].map((count) => count * DAY),
];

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

function ticks({ from, to, width }, records, clock) {
  const [first, last] = [from, to - 1].map((frame) => records.sequenceAt(frame));
  if (first < last && !clock?.rises) {
    const every = Math.ceil((last - first) / 200);
    const rows = upTo(last - first + 1).filter((at) => at % every === 0);
    return rows.map((at) => [
      Math.max(from, records.firstFrames[first + at]),
      records.ids.text(first + at).slice(0, 24),
    ]);
  }
  const origin = records.firstFrames[first];
  const ends = [from, to - 1].map((frame) => (clock ? clock.time(frame) : frame - origin));
  if (ends[0] >= ends[1]) return [[from, timeText(ends[0], clock?.dates)]];
  const count = Math.max(3, Math.round(width / 110));
  const within = clock?.dates ? roundTimes(...ends, count) : roundNumbers(...ends, count);
  if (!clock) return within.filter(Number.isInteger).map((at) => [origin + at + 0.5, whole(at)]);
  return within.map((time, at) => {
    let text = timeText(time, clock.dates);
    if (clock.dates) {
      const day = text.slice(0, 10);
      const isNewDay = at ? day !== timeText(within[at - 1], true).slice(0, 10) : width > 400;
      const clockTime = text.slice(11).replace(/^(\d\d:\d\d):00$/, "$1");
      text = clockTime === "00:00" ? day : isNewDay ? `${day} ${clockTime}` : clockTime;
    }
    return [clock.frame(time, from, to - 1) + 0.5, text];
  });
}

/** A canvas with a column that an alarm blames, over the band of what was expected of it. */
function alarmChart(alarm, expected, place, { columns, records, timeline, colours }, width) {
  const column = columns.find(({ name }) => name === alarm.columns[place]);
  if (!column) return undefined;
  const count = alarm.columns.length;
  const size = expected.length / (1 + 3 * count);
  const rows = [0, ...upTo(3).map((part) => 1 + part * count + place)];
  const hasUsual = !Number.isNaN(expected.at(-1));
  const [frames, lows, highs, usual] = rows.map((row) =>
    expected.subarray(row * size, (row + 1) * size),
  );
  const canvas = element("canvas", { className: "chart", role: "img" });
  const context = contextOf(canvas, width, 112);
  const box = { left: 40, top: 2, width: width - 48, height: 92 };
  Object.assign(box, { from: frames[0], to: frames.at(-1) + 1 });
  const under = (yOf) => {
    context.fillStyle = paled(colours.alarm, 0.86);
    fillFrames(context, box, alarm.first, alarm.first + alarm.frames, 3);
    context.beginPath();
    frames.forEach((frame, at) => context.lineTo(xOf(box, frame + 0.5), yOf(lows[at])));
    for (let at = size; at--;) context.lineTo(xOf(box, frames[at] + 0.5), yOf(highs[at]));
    context.fillStyle = context.strokeStyle = `${colours.expected}${hasUsual ? 30 : 70}`;
    context.fill();
    context.stroke();
    if (!hasUsual) return;
    context.beginPath();
    frames.forEach((frame, at) => context.lineTo(xOf(box, frame + 0.5), yOf(usual[at])));
    Object.assign(context, { strokeStyle: colours.expected, lineWidth: 1.5 });
    context.stroke();
  };
  const including = [...lows, ...highs, ...(hasUsual ? usual : [])];
  const scale = drawLine(context, box, column.values, { colour: colours.ink, including, under });
  drawScale(context, box, scale);
  drawAxis(context, box, records, timeline.clock);

  const inside = upTo(size).filter(
    (at) => frames[at] >= alarm.first && frames[at] < alarm.first + alarm.frames,
  );
  const mean = (values) => figure(sum(values) / values.length, scale.high - scale.low);
  const seen = inside.map((at) => column.values[frames[at]]).filter(Number.isFinite);
  const [low, high] = [lows, highs].map((ends) => mean(inside.map((at) => ends[at])));
  const isWithin = (at) =>
    lows[at] <= column.values[frames[at]] && column.values[frames[at]] <= highs[at];
  const outside = percent(1 - inside.filter(isWithin).length / inside.length);
  canvas.ariaLabel = `${column.name}: ${mean(seen)} on average, expected ${low} to ${high}; ${outside} of the frames are outside that.`;
  return element("figure", {}, element("figcaption", {}, canvas.ariaLabel), canvas);
}
