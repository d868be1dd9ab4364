// Timestamps and the downloads. The escaping is that of output/subtitles.py.

const CONTROL_CHARACTERS = /[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;
const SUBRIP_MARKUP = /<(?=.*>)|&(?=#?[\p{L}\p{N}_]+;)|\\(?=[Nnh{}])|--(?=>)/gsu;
const WORD_JOINER = "\u2060";

function formatTimestamp(seconds) {
  const ms = Math.round(seconds * 1000);
  const pad = (value, length = 2) => String(Math.floor(value)).padStart(length, "0");
  return `${pad(ms / 3.6e6)}:${pad((ms / 6e4) % 60)}:${pad((ms / 1000) % 60)}.${pad(ms % 1000, 3)}`;
}

/** Return the seconds of [[H:]M:]S[.mmm], with a decimal point or comma, or NaN. */
function parseTimestamp(text) {
  const match = /^(?:(?:(\d{1,4}):)?(\d{1,4}):)?(\d{1,7}(?:[.,]\d*)?)$/.exec(text.trim());
  if (!match) return NaN;
  const [, hours = 0, minutes = 0, seconds] = match;
  return hours * 3600 + minutes * 60 + Number(seconds.replace(",", "."));
}

function formatCueText(item) {
  const escapeControl = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return splitRows(item.text)
    .map((row) => `${row.replace(CONTROL_CHARACTERS, escapeControl)}\n`)
    .join("");
}

function formatInterval(item) {
  return `${formatTimestamp(item.start)} --> ${formatTimestamp(item.end)}`;
}

/** Return the captions, or all items if none is a caption, by start time. */
function selectCues(items) {
  const cues = items.filter((item) => item.text.trim()).sort(compareByTime);
  return cues.some((item) => item.caption) ? cues.filter((item) => item.caption) : cues;
}

function formatSubrip(items) {
  const entries = selectCues(items).map((item, index) => {
    let text = formatCueText(item).replace(SUBRIP_MARKUP, `$&${WORD_JOINER}`);
    if (/\{.*\}/s.test(text)) text = text.replaceAll("{", "\uff5b").replaceAll("}", "\uff5d");
    return `${index + 1}\n${formatInterval(item).replaceAll(".", ",")}\n${text}\n`;
  });
  return entries.join("");
}

function formatWebvtt(items) {
  const entities = { "&": "&amp;", "<": "&lt;", ">": "&gt;" };
  const entries = selectCues(items).map((item) => {
    const text = formatCueText(item).replace(/[&<>]/g, (character) => entities[character]);
    return `${formatInterval(item)}${item.top ? " line:0" : ""}\n${text}\n`;
  });
  return `WEBVTT\n\n${entries.join("")}`;
}

/** Return [left, top, right, bottom] around the polygons of `lines`. */
function computeBounds(lines) {
  const [xs, ys] = [0, 1].map((axis) => lines.flatMap((line) => line.polygon.map((point) => point[axis])));
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}

/** Return the original line of each of `rows`, or else an equal part of the item's box. */
function assignLines(item, rows) {
  if (rows.length === item.lines.length) return item.lines;
  const matches = rows.map((row) => item.lines.find((line) => line.text === row));
  if (matches.every(Boolean) && new Set(matches).size === rows.length) return matches;
  const [left, top, right, bottom] = computeBounds(item.lines);
  const getY = (index) => Math.round(10 * (top + ((bottom - top) * index) / rows.length)) / 10;
  return rows.map((_, index) => {
    const [upper, lower] = [getY(index), getY(index + 1)];
    const polygon = [[left, upper], [right, upper], [right, lower], [left, lower]];
    return { ...item.lines[0], polygon, keyframes: [] };
  });
}

/** Return the lines of `item` in the format of a `.json` result: one for each row. */
function toResultLines(item) {
  const { start, end, caption } = item;
  const rows = item.lines[0].text === null && !item.text ? [null] : splitRows(item.text);
  return assignLines(item, rows).map((line, index) => {
    const time = line.time >= start && line.time < end ? line.time : start;
    const keyframes = line.start === start && line.end === end ? line.keyframes : [];
    return { ...line, text: rows[index], start, end, caption, time, keyframes };
  });
}

function formatResultJson(items, header) {
  const lines = items.toSorted(compareByTime).flatMap(toResultLines);
  const rows = lines.map((line) => JSON.stringify(line)).join(",\n");
  return `${JSON.stringify(header).slice(0, -1)},"lines":[\n${rows}\n]}\n`;
}

function formatHitsJson(items, sources) {
  const hits = items.map(({ source, start, end, text, score, match, lines: [{ time, box }] }) =>
    JSON.stringify({ source: sources[source].name, start, end, text, score, time, box, match }),
  );
  return `[\n${hits.join(",\n")}\n]\n`;
}
