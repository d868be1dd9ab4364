// The items of the page (cues, other lines or search hits) and the user's edits to them.

const MIN_CONFIDENT_SCORE = 0.9;
const MIN_REPEAT_COUNT = 3;
const TIME_TOLERANCE = 0.002; // Seconds; edited times are rounded to milliseconds.

function foldText(text) {
  return text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase().replace(/\s+/g, " ");
}

/** Return a key that is equal for readings that differ in case, punctuation or look-alikes. */
function getRowKey(row) {
  const letters = foldText(row).replace(/[^\p{L}\p{M}\p{N}]/gu, "");
  return letters.replaceAll("0", "o").replace(/[1i]/g, "l") || row.trim();
}

function splitRows(text) {
  return text.split("\n").filter((row) => row.trim());
}

function isDoubtful(item) {
  return item.score < MIN_CONFIDENT_SCORE && !item.accepted;
}

function compareByTime(a, b) {
  return a.source - b.source || a.start - b.start || a.id - b.id;
}

/** Only the edits are stored: a map from an item's ID to the fields that differ. */
class ItemStore {
  #originals;
  #storageKey;
  #edits = {};
  #history = [];
  isSaved = true;

  constructor(items, storageKey) {
    this.#originals = items.map((item, id) => ({ ...item, id, lineOwners: [id] }));
    this.#storageKey = storageKey;
    this.loadEdits();
  }

  get editCount() {
    return Object.keys(this.#edits).length;
  }

  get canUndo() {
    return this.#history.length > 0;
  }

  loadEdits() {
    try {
      this.#edits = JSON.parse(localStorage.getItem(this.#storageKey)) ?? {};
    } catch {
      // Storage is disabled, which the first edit reports.
    }
    this.#history = [];
  }

  getItem(id) {
    return id in this.#edits ? { ...this.#originals[id], ...this.#edits[id] } : this.#originals[id];
  }

  /** Return the items that are not deleted, in their original order. */
  listItems() {
    return this.#originals.map((_, id) => this.getItem(id)).filter((item) => !item.deleted);
  }

  /** Return the crops of `item`, including those of the items that were merged into it. */
  listCrops(item) {
    return item.lineOwners.flatMap((id) => this.#originals[id].crops);
  }

  /** Start an undo step, which lasts until the next one. */
  beginEdit(selectedId) {
    this.#history.push({ edits: { ...this.#edits }, selectedId });
  }

  updateItem(id, fields) {
    this.#edits[id] = { ...this.#edits[id], ...fields };
  }

  /** Revert the last step, and return the ID of the item that was selected then. */
  undoEdit() {
    const step = this.#history.pop();
    this.#edits = step.edits;
    return step.selectedId;
  }

  clearEdits() {
    this.#edits = {};
  }

  saveEdits() {
    try {
      localStorage.setItem(this.#storageKey, JSON.stringify(this.#edits));
      this.isSaved = true;
    } catch {
      this.isSaved = false;
    }
  }

  /** Return the next item in time of the same source, kind and half of the frame. */
  findSuccessor(item) {
    const items = this.listItems().filter((other) => getSeries(other) === getSeries(item));
    return items.sort(compareByTime).find((other) => compareByTime(other, item) > 0);
  }

  /** Extend `first` over `second`, and append the rows that it does not have yet. */
  mergeItems(first, second) {
    const rows = splitRows(first.text);
    const keys = new Set(rows.map(getRowKey));
    const newRows = splitRows(second.text).filter((row) => !keys.has(getRowKey(row)));
    this.updateItem(first.id, {
      text: [...rows, ...newRows].join("\n"),
      end: Math.max(first.end, second.end),
      score: Math.min(first.score, second.score),
      lineOwners: newRows.length ? [...first.lineOwners, ...second.lineOwners] : first.lineOwners,
    });
    this.updateItem(second.id, { deleted: true });
  }

  /** Return each distinct row of `items` as {text, count}, by key. */
  countRows(items) {
    const counts = new Map();
    for (const row of items.flatMap((item) => splitRows(item.text))) {
      const key = getRowKey(row);
      if (!counts.has(key)) counts.set(key, { text: row, count: 0 });
      counts.get(key).count += 1;
    }
    return counts;
  }

  listRepeatedRows(items) {
    const rows = [...this.countRows(items).values()];
    return rows.filter((row) => row.count >= MIN_REPEAT_COUNT).sort((a, b) => b.count - a.count);
  }

  /**
   * Remove every row that reads as `text`, and with `isSubstring` every occurrence inside a row.
   * Items that become empty are deleted, and cues that only `text` had split are joined.
   * Return the number of changed items.
   */
  dropText(text, isSubstring) {
    const key = getRowKey(text);
    const removeText = (row) => row.split(text).map((part) => part.trim()).join(" ").trim();
    const changedIds = new Set();
    for (const item of this.listItems()) {
      const rows = splitRows(item.text);
      const keptRows = rows
        .filter((row) => getRowKey(row) !== key)
        .map((row) => (isSubstring && row.includes(text) ? removeText(row) : row))
        .filter(Boolean);
      if (keptRows.join("\n") !== rows.join("\n")) {
        this.updateItem(item.id, { text: keptRows.join("\n"), deleted: !keptRows.length });
        changedIds.add(item.id);
      }
    }
    const lastIds = new Map();
    for (const item of this.listItems().sort(compareByTime)) {
      const series = `${getSeries(item)} ${item.text}`;
      const previous = lastIds.has(series) && this.getItem(lastIds.get(series));
      const isAdjacent = previous && Math.abs(item.start - previous.end) < TIME_TOLERANCE;
      if (item.caption && isAdjacent && (changedIds.has(item.id) || changedIds.has(previous.id))) {
        this.mergeItems(previous, item);
      } else {
        lastIds.set(series, item.id);
      }
    }
    return changedIds.size;
  }
}

function getSeries(item) {
  return `${item.source} ${item.caption} ${item.top}`;
}
