// Draws numbers against frames. A box is `{left, top, width, height, from, to}`, the last two being
// the frames at its sides. Frame f fills the width from f to f + 1. Where the log stops for a
// while, the box is cut into `pieces`, with a narrow gap between them.

const GRID = "#e1e4ea";
const WIDEST_GAP = 26;
const SCALE_FONT = `10px ${FONT}`;

/** A box for a span of frames. A stop that would be under a pixel wide does not cut it. */
function boxOf(place, [from, to], clock) {
  const pause = (frame) => clock.time(frame) - clock.time(frame - 1);
  const gaps = (clock?.gaps ?? [])
    .filter((frame) => from < frame && frame < to)
    .map((frame) => [frame, pause(frame)])
    .filter(([, length]) => length > (clock.step * (to - from)) / place.width)
    .sort((a, b) => b[1] - a[1])
    .slice(0, place.width / 12);
  const cuts = [from, ...gaps.map(([frame]) => frame).sort((a, b) => a - b)];
  const gap = Math.min(WIDEST_GAP, place.width / 4 / gaps.length);
  const perFrame = (place.width - gap * gaps.length) / (to - from);
  const pieces = cuts.map((first, at) => ({
    from: first,
    to: cuts[at + 1] ?? to,
    left: place.left + (first - from) * perFrame + gap * at,
    width: ((cuts[at + 1] ?? to) - first) * perFrame,
    pause: at && clock.format.lasting(pause(first)),
  }));
  return { ...place, from, to, cuts, gap, perFrame, pieces };
}

/** With `isEnd`, a frame at a gap stands for the end of the piece before it. */
function xOf({ left, from, cuts, gap, perFrame }, frame, isEnd = false) {
  return left + (frame - from) * perFrame + gap * placeAmong(cuts, frame - isEnd / 2);
}

function frameAt({ pieces, perFrame }, x) {
  const { from, to, left } = pieces.findLast((piece) => piece.left <= x) ?? pieces[0];
  return clamp(Math.floor(from + (x - left) / perFrame), from, to - 1);
}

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
 * The scale of some frames' values, which also takes in those `including` and is bent by `warp`.
 */
class Scale {
  constructor(values, [from, to], including = [], warp = (value) => value) {
    const [own] = envelope(values, { from, to, width: 1 });
    const [low, high] = [least([own.low, ...including]), greatest([own.high, ...including])];
    const ends = low > high ? [] : low < high ? [high, low] : [high];
    Object.assign(this, { low, high, warp, texts: ends.map((end) => figure(end, high - low)) });
  }

  /** The room that its texts need to the left of a box. */
  get width() {
    return greatest([0, ...this.texts.map((text) => widthOf(text, SCALE_FONT))]) + 7;
  }

  yOf(box, value) {
    const { low, high, warp } = this;
    const share = high > low ? (warp(value) - warp(low)) / (warp(high) - warp(low)) : 0.5;
    return box.top + 3 + (box.height - 6) * (1 - share);
  }

  /**
   * Its ends, and a line through the least and greatest value of each pixel, so no spike is lost.
   */
  draw(context, box, values, colour) {
    context.beginPath();
    for (const bins of box.pieces.map((piece) => envelope(values, piece))) {
      bins.forEach((bin, at) => {
        if (bin.low > bin.high) return;
        const [x, isJoined] = [xOf(box, bin.frame), bins[at - 1]?.low <= bins[at - 1]?.high];
        context[isJoined ? "lineTo" : "moveTo"](x - 0.3, this.yOf(box, bin.low));
        context.lineTo(x + 0.3, this.yOf(box, bin.high));
      });
    }
    Object.assign(context, { strokeStyle: colour, lineWidth: 1, lineJoin: "round" });
    context.stroke();
    Object.assign(context, { fillStyle: FAINT_INK, textAlign: "right", font: SCALE_FONT });
    const heights = [box.top + 7, box.top + box.height - 6];
    this.texts.forEach((text, at) => context.fillText(text, box.left - 5, heights[at]));
  }
}

/** Colours each pixel by the stay at its middle, and marks the stays that are wide enough. */
function drawStays(context, box, starts, styleOf) {
  for (const { left, width } of box.pieces) {
    const runs = [];
    for (let x = left; x < left + width; x++) {
      const style = styleOf(placeAmong(starts, frameAt(box, x + 0.5)));
      if (runs.at(-1)?.colour === style.colour) runs.at(-1).width++;
      else runs.push({ ...style, x, width: 1 });
    }
    for (const run of runs) drawStay(context, box, run);
  }
}

function drawStay(context, { top, height }, { x, width, colour, mark, ink }) {
  context.fillStyle = colour;
  context.fillRect(x, top + 2, width, height - 4);
  const font = `11px ${FONT}`;
  if (!mark || width < 8 || widthOf(mark, font) + 6 > width) return;
  Object.assign(context, { textAlign: "center", font, fillStyle: ink });
  context.fillText(mark, x + width / 2, top + height / 2 + 0.5);
}

/** Fills the box's height between two frames, at least `least` pixels wide. */
function fillFrames(context, box, first, stop, least = 1) {
  if (stop <= box.from || first >= box.to) return;
  const left = xOf(box, Math.max(first, box.from));
  const right = xOf(box, Math.min(stop, box.to), true);
  const width = Math.max(right - left, least);
  context.fillRect((left + right - width) / 2, box.top, width, box.height);
}

/** Covers each gap between the pieces, and says how long it lasted if there is room. */
function drawGaps(context, { pieces, gap, top, height }) {
  for (const { left, pause } of pieces.slice(1)) {
    context.fillStyle = GRID;
    context.fillRect(left - gap, top, gap, height);
    context.fillStyle = "white";
    context.fillRect(left - gap + 1, top, gap - 2, height);
    if (gap < 12) continue;
    context.save();
    context.translate(left - gap / 2, top + height / 2);
    context.rotate(-Math.PI / 2);
    Object.assign(context, { fillStyle: FAINT_INK, textAlign: "center", font: `11px ${FONT}` });
    context.fillText(`gap of ${pause}`, 0, 0);
    context.restore();
  }
}

/**
 * Those ticks that fit under a box. Each is `[frame, text, day]`; a day is written when it is new.
 */
function drawAxis(context, box, ticks) {
  Object.assign(context, { fillStyle: FAINT_INK, textAlign: "left", font: `11px ${FONT}` });
  const [y, right] = [box.top + box.height, box.left + box.width + 6];
  let [free, lastDay] = [-Infinity];
  for (const [frame, own, day] of ticks) {
    const text = day && own === "00:00" ? day : day === lastDay ? own : `${day} ${own}`;
    const [x, width] = [xOf(box, frame), widthOf(text, context.font) + 3];
    // At the right-hand end, a text stands before its tick.
    const start = x + width > right ? x - width - 3 : x;
    if (frame < box.from || frame > box.to || start < free) continue;
    context.fillRect(x, y, 1, 14);
    context.fillText(text, start + 3, y + 10);
    [free, lastDay] = [start + width + 8, day];
  }
}

/** Round times, or frames within a sequence, or else the ids of the sequences. */
function frameTicks(box, records, clock) {
  const { from, to, width } = box;
  const [first, last] = [from, to - 1].map((frame) => records.sequenceAt(frame));
  if (first < last && !clock?.rises) {
    const every = Math.ceil((last - first) / 200);
    const rows = upTo(last - first + 1).filter((at) => at % every === 0);
    return rows.map((at) => [
      Math.max(from, records.firstFrames[first + at]),
      records.ids.text(first + at).slice(0, 24),
    ]);
  }
  if (clock) return clock.ticks(box);
  const [origin, count] = [records.firstFrames[first], Math.max(3, Math.round(width / 110))];
  const steps =
    to - from > 1 ? roundNumbers(from - origin, to - 1 - origin, count) : [from - origin];
  return steps.filter(Number.isInteger).map((at) => [origin + at + 0.5, whole(at)]);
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
  const span = [frames[0], frames.at(-1) + 1];
  const including = [...lows, ...highs, ...(hasUsual ? usual : [])].filter(Number.isFinite);
  const scale = new Scale(column.values, span, including);
  const room = { left: scale.width, top: 2, width: width - scale.width - 8, height: 92 };
  const box = boxOf(room, span, timeline.clock);
  const through = (values, places) =>
    places.forEach((at) => context.lineTo(xOf(box, frames[at] + 0.5), scale.yOf(box, values[at])));
  context.fillStyle = paled(colours.alarm, 0.86);
  fillFrames(context, box, alarm.first, alarm.first + alarm.frames, 3);
  context.beginPath();
  through(lows, upTo(size));
  through(highs, upTo(size).reverse());
  context.fillStyle = context.strokeStyle = `${colours.expected}${hasUsual ? 30 : 70}`;
  context.fill();
  context.stroke();
  context.beginPath();
  through(usual, hasUsual ? upTo(size) : []);
  Object.assign(context, { strokeStyle: colours.expected, lineWidth: 1.5 });
  context.stroke();
  scale.draw(context, box, column.values, colours.ink);
  drawGaps(context, box);
  drawAxis(context, box, frameTicks(box, records, timeline.clock));

  const inside = upTo(size).filter(
    (at) => frames[at] >= alarm.first && frames[at] < alarm.first + alarm.frames,
  );
  const mean = (values) => figure(sum(values) / values.length, scale.high - scale.low);
  const seen = inside.map((at) => column.values[frames[at]]).filter(Number.isFinite);
  const [low, high] = [lows, highs].map((ends) => mean(inside.map((at) => ends[at])));
  const isOutside = (at) =>
    column.values[frames[at]] < lows[at] || column.values[frames[at]] > highs[at];
  const share = (count) => `${percent(count / inside.length)} of the frames`;
  const said = [
    seen.length < inside.length && `missing in ${share(inside.length - seen.length)}`,
    seen.length && `${mean(seen)} on average`,
    // A counter is judged by its rate, so it has no band.
    seen.length &&
      low !== "none" &&
      `expected ${low} to ${high}; ${share(inside.filter(isOutside).length)} are outside that`,
  ];
  canvas.ariaLabel = `${column.name}: ${said.filter(Boolean).join(", ")}.`;
  return element("figure", {}, element("figcaption", {}, canvas.ariaLabel), canvas);
}
