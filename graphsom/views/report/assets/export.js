// What a reader takes out of the page: ids and CSV files.

/** As in io/writing.py: text that a spreadsheet would run gets a leading apostrophe. */
const inert = (text) => text.replace(/^(\s*[=+\-@]|[\t\r])/, "'$1");
const textCell = (text) => text && `"${inert(text).replaceAll('"', '""')}"`;

function fieldCell(field, row) {
  return field.isNumber ? field.text(row) : textCell(field.text(row));
}

/** With the fewest digits that give back the same number. */
function numberCell(values, at) {
  const value = values[at];
  if (!Number.isFinite(value)) return "";
  if (!(values instanceof Float32Array)) return value;
  for (let digits = 6; ; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return short;
  }
}

/** `columns` are `[name, cell]`, and `cell` takes a place among the runs. */
function downloadTable(words, table, runs) {
  const columns = table.filter(Boolean);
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
  download(words, "csv", new Blob([parts.join("")], { type: "text/csv" }));
}

const valueColumns = (columns) =>
  columns.map(({ name, values }) => [name, (at) => numberCell(values, at)]);

/** The node at each place, and its cluster if the map has clusters. */
function nodeColumns(layers, nodeAt) {
  const clusters = layers.in("Map").find(({ name }) => name === "Cluster");
  const cell = (text) => (/^\d+$/.test(text) ? text : textCell(text));
  return [["node", nodeAt], clusters && ["cluster", (at) => cell(clusters.text(nodeAt(at)))]];
}

const sequenceColumn = (records, rowAt) => [
  records.nameOf("sequence") ?? "sequence",
  (at) => fieldCell(records.ids, rowAt(at)),
];

function downloadRows({ records, columns, layers }, { rows, name }) {
  const { ofSequences, nodes, errors } = records;
  const roles = { id: ofSequences ? "sequence" : "id", label: "label" };
  const table = records.fields.map((field) => [
    (Object.hasOwn(roles, field.name) && records.nameOf(roles[field.name])) || field.name,
    (row) => fieldCell(field, row),
  ]);
  if (ofSequences) table.push(["frames", (row) => records.length(row)]);
  else table.push(...nodeColumns(layers, (row) => nodes[row]));
  if (errors) table.push(["error", (row) => numberCell(errors, row)]);
  if (!ofSequences) table.push(...valueColumns(columns));
  downloadTable([`${records.noun}s`, name], table, Runs.of(rows));
}

function downloadFrames({ records, timeline, columns, layers }, { frames, name }) {
  const { clock, states, stateStarts, novelty } = timeline;
  const table = [
    sequenceColumn(records, (frame) => records.sequenceAt(frame)),
    ["step", (frame) => frame - records.firstFrames[records.sequenceAt(frame)]],
    clock?.exact && [records.nameOf("order") ?? "time", clock.writer()],
    ...nodeColumns(layers, (frame) => records.nodeAt(frame)),
    states && ["state", (frame) => states[placeAmong(stateStarts, frame)]],
    novelty && ["novelty", (frame) => numberCell(novelty, frame)],
  ];
  downloadTable(["frames", name], [...table, ...valueColumns(columns)], frames);
}

/** Alarms or segments, each with its sequence and times, and then `more` columns. */
function downloadStretches({ records, times }, words, stretches, more) {
  const write = times.writer(stretches.flatMap(({ start, stop }) => [start, stop]));
  const table = [
    sequenceColumn(records, (at) => stretches[at].sequence),
    ...["start", "stop"].map((end) => [end, (at) => write(stretches[at][end])]),
    ...Object.entries({ frames: ({ frames }) => frames, ...more }).map(([name, cell]) => [
      name,
      (at) => cell(stretches[at]),
    ]),
  ];
  downloadTable(words, table, new Runs().add(0, stretches.length));
}

function downloadAlarms(data, alarms, name) {
  downloadStretches(data, ["alarms", name], alarms, {
    score: ({ score }) => Number(score.toPrecision(6)),
    kind: ({ kind }) => textCell(kind),
    columns: ({ columns }) => textCell(columns.join(", ")),
    ...("accepted" in alarms[0] && { accepted: ({ accepted }) => Boolean(accepted) }),
  });
}

function downloadSegments(data, { segments, name }) {
  downloadStretches(data, ["segments", name], segments, { state: ({ state }) => state });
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
