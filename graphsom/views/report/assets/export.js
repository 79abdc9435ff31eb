// What a reader takes out of the page: ids, CSV files and pictures.

/** As in io/writing.py: text that a spreadsheet would run gets a leading apostrophe. */
const inert = (text) => text.replace(/^(\s*[=+\-@]|[\t\r])/, "'$1");
const textCell = (text) => text && `"${inert(text).replaceAll('"', '""')}"`;

function fieldCell(field, row) {
  return field.isNumber ? field.text(row) : textCell(field.text(row));
}

function numberCell(values, at) {
  if (!Number.isFinite(values[at])) return "";
  return values instanceof Float32Array ? Number(values[at].toPrecision(7)) : values[at];
}

/** `columns` are `[name, cell]`, and `cell` takes a place among the runs. */
function downloadTable(name, columns, runs) {
  // A column of the user's may be called "state" or "error" too.
  const headings = new Set();
  for (let [heading] of columns) {
    while (headings.has(heading)) heading = `data_${heading}`;
    headings.add(heading);
  }
  // The mark at the start tells Excel that this is UTF-8.
  const parts = [`\ufeff${[...headings].map(textCell).join()}\r\n`];
  runs.forEach((first, stop) => {
    for (let at = first; at < stop; at++) {
      parts.push(`${columns.map(([, cell]) => cell(at)).join()}\r\n`);
    }
  });
  download(`${name}.csv`, new Blob([parts.join("")], { type: "text/csv" }));
}

const valueColumns = (columns) =>
  columns.map(({ name, values }) => [name, (at) => numberCell(values, at)]);

/** The node at each place, and its cluster if the map has clusters. */
function nodeColumns(layers, nodeAt) {
  const clusters = layers.in("Map").find(({ name }) => name === "Cluster");
  return [["node", nodeAt], ...(clusters ? [["cluster", (at) => clusters.text(nodeAt(at))]] : [])];
}

function downloadRows({ records, columns, layers }, rows) {
  const table = records.fields.map((field) => [field.name, (row) => fieldCell(field, row)]);
  const { ofSequences, nodes, errors } = records;
  if (ofSequences) table.push(["frames", (row) => records.length(row)]);
  else table.push(...nodeColumns(layers, (row) => nodes[row]));
  if (errors) table.push(["error", (row) => numberCell(errors, row)]);
  if (!ofSequences) table.push(...valueColumns(columns));
  downloadTable(`${records.noun}s`, table, Runs.of(rows));
}

function downloadFrames({ records, timeline, columns, layers }, frames) {
  const { clock, states, stateStarts, novelty } = timeline;
  const table = [
    ["sequence", (frame) => fieldCell(records.ids, records.sequenceAt(frame))],
    ["step", (frame) => frame - records.firstFrames[records.sequenceAt(frame)]],
    clock?.exact && ["time", (frame) => clock.text(frame)],
    ...(records.nodes ? nodeColumns(layers, (frame) => records.nodeAt(frame)) : []),
    states && ["state", (frame) => states[placeAmong(stateStarts, frame)]],
    novelty && ["novelty", (frame) => numberCell(novelty, frame)],
  ];
  downloadTable("frames", [...table.filter(Boolean), ...valueColumns(columns)], frames);
}

/** One on each line. */
async function copyIds({ ids }, rows) {
  const line = (text) => (/[\t\r\n]|^"/.test(text) ? textCell(text) : inert(text));
  const text = rows.map((row) => (ids.isNumber ? ids.text(row) : line(ids.text(row)))).join("\n");
  // The newer clipboard is closed to a page in a notebook's frame.
  const fill = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  if (!copied) await navigator.clipboard.writeText(text);
}

const PICTURE = { margin: 24, top: 78, column: 290, line: 20, ratio: 2 };

/** A canvas of `ratio` pixels to the page's one, under a title and beside its legend. */
function savePicture(name, image, subtitle, legend, ink) {
  const { margin, top, column, line, ratio } = PICTURE;
  const [width, height] = [image.width / ratio, image.height / ratio];
  const canvas = element("canvas", {});
  const rows = legendRows(contextOf(canvas, 1, 1), legend);
  const inColumn = Math.max(Math.floor(height / line), Math.ceil(rows.length / 4), 12);
  const size = [
    Math.max(760, width + 2 * margin + Math.ceil(rows.length / inColumn) * column),
    top + Math.max(height, Math.min(rows.length, inColumn) * line) + margin,
  ];
  const context = contextOf(canvas, ...size, ratio);
  context.fillStyle = "white";
  context.fillRect(0, 0, ...size);
  context.drawImage(image, margin, top, width, height);
  for (const [text, font, y] of [
    [document.title, "bold 20px", 32],
    [subtitle, "13px", 56],
  ]) {
    Object.assign(context, { fillStyle: ink, font: `${font} ${FONT}` });
    context.fillText(fitted(context, text, size[0] - 2 * margin), margin, y);
  }
  rows.forEach((row, at) => {
    context.save();
    const x = width + 2 * margin + Math.floor(at / inColumn) * column;
    context.translate(x, top + ((at % inColumn) + 0.5) * line);
    drawLegendRow(context, row, column - margin, ink);
    context.restore();
  });
  canvas.toBlob((blob) => download(`${name}.png`, blob));
}

/** The parts of a legend, as legend.js describes them, line by line. */
function legendRows(context, legend) {
  context.font = `12px ${FONT}`;
  const wrapped = (text) => {
    const lines = [];
    for (const word of text.split(" ")) {
      const longer = `${lines.at(-1)} ${word}`;
      const fits = lines.length && context.measureText(longer).width < PICTURE.column - 30;
      if (fits) lines[lines.length - 1] = longer;
      else lines.push(word);
    }
    return lines.map((name) => ({ name }));
  };
  return legend.flatMap(({ title, note, ramp, ends, entries = [] }, at) => [
    ...(at ? [{}] : []),
    ...(title ? [{ name: title, isTitle: true }] : []),
    ...(note ? wrapped(note) : []),
    ...(ramp ? [{ ramp }, { ends }] : []),
    ...entries,
  ]);
}

function drawLegendRow(context, row, width, ink) {
  const { name = "", isTitle, ramp, ends, colour, mark, isLine } = row;
  context.font = `${isTitle ? "bold " : ""}12px ${FONT}`;
  ramp?.forEach((step, at) => {
    context.fillStyle = step;
    context.fillRect((at * width) / ramp.length, -4, width / ramp.length + 0.5, 13);
  });
  if (colour) {
    context.fillStyle = colour;
    context.fillRect(0, isLine ? -1.5 : -8, 24, isLine ? 3 : 16);
  }
  context.fillStyle = ink;
  const indent = colour ? 31 : 0;
  context.fillText(fitted(context, ends?.[0] ?? name, width - indent), indent, 0);
  context.textAlign = "right";
  if (ends) context.fillText(ends[1], width, 0);
  Object.assign(context, { textAlign: "center", fillStyle: row.ink ?? ink, font: `10px ${FONT}` });
  if (mark) context.fillText(mark, 12, 0.5);
}
