// The commands, and the event handlers that connect the store, the list and the player.

const MAX_REPEATED_ROW_COUNT = 5;
const MIME_TYPES = { srt: "application/x-subrip", vtt: "text/vtt", json: "application/json" };

const data = JSON.parse(document.querySelector("#data").textContent);
const store = new ItemStore(data.items, `spotter-review-${data.digest}`);
const list = new ItemList(store, data.sources);
const player = new Player(followPlayback);
const [filterInput, viewSelect, doubtfulFirstCheckbox, listElement] = [
  "#filter", "#view", "#doubtful-first", "#items",
].map((selector) => document.querySelector(selector));
const isSearchResult = !data.result;
let editedField = null; // Keystrokes in one field are one undo step.

function showStatus(message, isError = false) {
  const status = document.querySelector("#status");
  status.textContent = message;
  status.classList.toggle("error", isError);
}

function formatCount(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function getSelectedItem() {
  return list.selectedId === null ? null : store.getItem(list.selectedId);
}

function listViewItems() {
  const view = viewSelect.value;
  return store.listItems().filter((item) => view === "all" || item.caption === (view === "captions"));
}

function renderSummary() {
  const items = store.listItems();
  const captionCount = items.filter((item) => item.caption).length;
  const counts = isSearchResult
    ? { hit: items.length }
    : { caption: captionCount, [captionCount ? "other line" : "line"]: items.length - captionCount };
  const parts = Object.entries(counts).flatMap(([noun, count]) => (count ? formatCount(count, noun) : []));
  parts.push(`${list.ids.filter((id) => isDoubtful(store.getItem(id))).length} doubtful in this list`);
  if (store.editCount) parts.push(`${store.editCount} edited`);
  document.querySelector("#summary").textContent = parts.join(" · ");
  for (const button of document.querySelectorAll("#actions button")) {
    button.disabled = list.selectedId === null;
  }
  document.querySelector("#undo").disabled = !store.canUndo;
  document.querySelector("#reset").disabled = !store.editCount;
}

function renderRepeatedRows(items) {
  const rows = store.listRepeatedRows(items).slice(0, MAX_REPEATED_ROW_COUNT);
  const elements = rows.map(({ text, count }) =>
    createElement(
      "li",
      { className: "group" },
      createElement("bdi", {}, text),
      createElement("span", { className: "muted" }, `${count}×`),
      createElement("button", { onclick: () => dropText(text, false) }, "Drop"),
    ),
  );
  document.querySelector("#repeats ul").replaceChildren(...elements);
  document.querySelector("#repeats").hidden = !rows.length;
}

/** Filter and sort the list. If `selectedId` has left it, select the row at the old position. */
function renderList(selectedId = list.selectedId) {
  const oldIndex = Math.max(list.ids.indexOf(list.selectedId), 0);
  const query = foldText(filterInput.value).trim();
  const viewItems = listViewItems();
  const getSearchText = (item) => `${item.text} ${isSearchResult ? data.sources[item.source].name : ""}`;
  const items = viewItems.filter((item) => !query || foldText(getSearchText(item)).includes(query));
  if (!isSearchResult) items.sort(compareByTime);
  if (doubtfulFirstCheckbox.checked) {
    const getRank = (item) => (isDoubtful(item) ? item.score : 1);
    items.sort((a, b) => getRank(a) - getRank(b));
  }
  list.setItems(items);
  document.querySelector("#empty").hidden = items.length > 0;
  renderRepeatedRows(viewItems);
  const fallbackId = list.ids[Math.min(oldIndex, items.length - 1)] ?? null;
  const id = list.ids.includes(selectedId) ? selectedId : fallbackId;
  selectItem(id, id !== list.selectedId);
  renderSummary();
}

function selectItem(id, seek = true) {
  list.selectRow(id);
  const item = getSelectedItem();
  const source = data.sources[item?.source ?? 0];
  if (source) player.showItem(item, item ? store.listCrops(item) : [], source, seek);
  document.querySelector("#toggle-caption").textContent =
    item?.caption === false ? "Make a caption" : "Not a caption";
}

function followPlayback(time) {
  const selected = getSelectedItem();
  const isOnScreen = (item) => item.source === selected.source && time >= item.start && time < item.end;
  if (!selected || isOnScreen(selected) || document.activeElement.matches(".item [name]")) return;
  const id = list.ids.find((each) => isOnScreen(store.getItem(each)));
  if (id !== undefined) selectItem(id, false);
}

function moveSelection(step) {
  const id = list.ids[list.ids.indexOf(list.selectedId) + step];
  if (id !== undefined) selectItem(id);
}

function saveEdits() {
  store.saveEdits();
  if (!store.isSaved) showStatus("This browser cannot store edits: download them before you leave.", true);
}

/** Run `edit` as one undo step, and show the message that it returns. */
function applyEdit(edit) {
  editedField = null;
  store.beginEdit(list.selectedId);
  showStatus(edit() ?? "");
  saveEdits();
  renderList();
}

function dropText(text, isSubstring) {
  applyEdit(() => {
    const count = store.dropText(text, isSubstring);
    return `Dropped “${text}” from ${formatCount(count, "item")}. Z undoes it.`;
  });
}

/** Return why `seconds` is not a valid `name` ("start" or "end") of `item`, or "". */
function validateTime(item, name, seconds) {
  if (!(seconds >= 0)) return `Invalid ${name}: expected seconds or H:MM:SS.mmm.`;
  const { start, end } = { ...item, [name]: seconds };
  return start < end ? "" : `Invalid ${name}: the start must be before the end.`;
}

function setTime(item, name, seconds) {
  const rounded = Math.round(seconds * 1000) / 1000;
  const error = validateTime(item, name, rounded);
  if (error) {
    showStatus(error, true);
    return false;
  }
  editedField = null;
  store.beginEdit(item.id);
  showStatus("");
  updateSelectedItem({ [name]: rounded });
  player.seekToTime(name === "start" ? rounded : rounded - player.frameDuration);
  return true;
}

/** Edit the selected item without reordering the list, so that the focus stays. */
function updateSelectedItem(fields, skippedField) {
  store.updateItem(list.selectedId, fields);
  saveEdits();
  list.renderRow(list.selectedId, skippedField);
  selectItem(list.selectedId, false);
  renderSummary();
}

function setTimeFromPlayhead(item, name) {
  if (player.isReady) setTime(item, name, player.time - SEEK_MARGIN);
  else showStatus("There is no playhead without the video: type the time instead.", true);
}

// These require a selected item.
const itemCommands = {
  editText: () => list.focusRow("text"),
  setStart: (item) => setTimeFromPlayhead(item, "start"),
  setEnd: (item) => setTimeFromPlayhead(item, "end"),
  acceptItem(item) {
    if (isDoubtful(item)) {
      store.beginEdit(item.id);
      updateSelectedItem({ accepted: true });
    }
    moveSelection(1);
  },
  deleteItem(item) {
    applyEdit(() => {
      store.updateItem(item.id, { deleted: true });
      return "Deleted. Z undoes it.";
    });
  },
  toggleCaption: (item) => applyEdit(() => store.updateItem(item.id, { caption: !item.caption })),
  mergeItem(item) {
    const successor = store.findSuccessor(item);
    if (successor) applyEdit(() => store.mergeItems(item, successor));
    else showStatus("There is no later item to merge with.", true);
  },
  dropRepeatedText(item) {
    const { value, selectionStart, selectionEnd } = listElement.querySelector("[aria-current] textarea");
    const selection = value.slice(selectionStart, selectionEnd).trim();
    const counts = store.countRows(store.listItems());
    const getCount = (row) => counts.get(getRowKey(row)).count;
    const [row] = splitRows(item.text).sort((a, b) => getCount(b) - getCount(a));
    if (selection && !selection.includes("\n")) dropText(selection, true);
    else if (row) dropText(row, false);
  },
};

const pageCommands = {
  selectPrevious: () => moveSelection(-1),
  selectNext: () => moveSelection(1),
  selectFirst: () => selectItem(list.ids.at(0) ?? null),
  selectLast: () => selectItem(list.ids.at(-1) ?? null),
  togglePlayback: () => player.togglePlayback(),
  stepBackward: () => player.seekToTime(player.time - SEEK_MARGIN - player.frameDuration),
  stepForward: () => player.seekToTime(player.time - SEEK_MARGIN + player.frameDuration),
  focusFilter() {
    filterInput.focus();
    filterInput.select();
  },
  selectNextDoubtful() {
    const index = list.ids.indexOf(list.selectedId) + 1;
    const ids = [...list.ids.slice(index), ...list.ids.slice(0, index)];
    const id = ids.find((each) => isDoubtful(store.getItem(each)));
    if (id === undefined) showStatus("No doubtful item is left in this list.");
    else selectItem(id);
  },
  undoEdit() {
    if (!store.canUndo) return;
    editedField = null;
    const selectedId = store.undoEdit();
    showStatus("Undone.");
    saveEdits();
    renderList(selectedId);
  },
  resetEdits() {
    if (confirm("Discard all edits on this page?")) applyEdit(() => store.clearEdits());
  },
};

const COMMANDS_BY_KEY = {
  arrowup: "selectPrevious", arrowdown: "selectNext", home: "selectFirst", end: "selectLast",
  n: "selectNextDoubtful", enter: "editText", a: "acceptItem", m: "mergeItem", c: "toggleCaption",
  delete: "deleteItem", backspace: "deleteItem", x: "dropRepeatedText", z: "undoEdit",
  "[": "setStart", "]": "setEnd", " ": "togglePlayback", ",": "stepBackward", ".": "stepForward",
  "/": "focusFilter",
};

function runCommand(name) {
  const item = getSelectedItem();
  if (name in pageCommands) pageCommands[name]();
  else if (item) itemCommands[name](item);
  if (name !== "editText" && name !== "focusFilter") list.focusRow();
}

function downloadFile(format) {
  const formatters = {
    srt: formatSubrip,
    vtt: formatWebvtt,
    json: (items) => (isSearchResult ? formatHitsJson(items, data.sources) : formatResultJson(items, data.result)),
  };
  const blob = new Blob([formatters[format](store.listItems())], { type: MIME_TYPES[format] });
  const link = createElement("a", { href: URL.createObjectURL(blob), download: `${data.name}.${format}` });
  link.click();
  URL.revokeObjectURL(link.href);
}

/** Store the value of a time field. Return false if it is invalid. */
function commitTimeField(field) {
  const item = getSelectedItem();
  if (field.value === formatTimestamp(item[field.name])) return true;
  const seconds = parseTimestamp(field.value);
  field.setCustomValidity(validateTime(item, field.name, seconds));
  return setTime(item, field.name, seconds);
}

/** Handle a key in a row's field. Return whether it was consumed. */
function handleFieldKey(field, { key, shiftKey }) {
  const isTime = field.name !== "text";
  const step = { ArrowUp: 1, ArrowDown: -1 }[key];
  if (key === "Escape") {
    list.renderRow(list.selectedId);
    list.focusRow();
  } else if (isTime && step) {
    if (commitTimeField(field)) {
      const item = getSelectedItem();
      setTime(item, field.name, Math.max(item[field.name] + step * player.frameDuration, 0));
    }
  } else if (key === "Enter" && isTime) {
    if (commitTimeField(field)) list.focusRow();
  } else if (key === "Enter" && !shiftKey) {
    itemCommands.acceptItem(getSelectedItem());
    list.focusRow("text");
  } else {
    return false;
  }
  return true;
}

function handleKeyDown(event) {
  const { target, key } = event;
  if (event.isComposing) return;
  if (target.matches(".item [name]")) {
    if (handleFieldKey(target, event)) event.preventDefault();
    return;
  }
  if (target === filterInput) {
    if (key !== "Enter" && key !== "ArrowDown") return;
    event.preventDefault();
    list.focusRow();
    return;
  }
  const command = COMMANDS_BY_KEY[key.toLowerCase()];
  // AltGr, which many layouts need for brackets, is reported as Ctrl and Alt, or as Alt.
  const hasModifier = (event.ctrlKey || event.metaKey || event.altKey) && !"[]".includes(key);
  const isNative = target.matches("select") || (target.matches("button, input, summary") && [" ", "Enter"].includes(key));
  if (!command || isNative || (hasModifier && command !== "undoEdit")) return;
  event.preventDefault();
  runCommand(command);
}

document.addEventListener("keydown", handleKeyDown);
document.addEventListener("click", ({ target }) => {
  if (target.dataset.command) runCommand(target.dataset.command);
  if (target.dataset.format) downloadFile(target.dataset.format);
});
listElement.addEventListener("focusin", ({ target }) => {
  const row = target.closest(".item");
  editedField = null;
  if (row && Number(row.dataset.id) !== list.selectedId) selectItem(Number(row.dataset.id));
});
listElement.addEventListener("click", ({ target }) => {
  if (target.closest(".item") && !target.name) selectItem(list.selectedId);
});
listElement.addEventListener("input", ({ target }) => {
  if (target.name !== "text") return;
  if (editedField !== target) store.beginEdit(list.selectedId);
  editedField = target;
  updateSelectedItem({ text: target.value, accepted: true }, target);
});
listElement.addEventListener("focusout", ({ target }) => {
  if (target.matches("input") && !commitTimeField(target)) list.renderRow(list.selectedId);
});
for (const control of [filterInput, viewSelect, doubtfulFirstCheckbox]) {
  control.addEventListener("input", () => {
    if (control === doubtfulFirstCheckbox) list.selectRow(null); // Start again from the top.
    renderList();
  });
}
addEventListener("storage", () => {
  store.loadEdits(); // Another tab has edited the same page.
  renderList();
});
addEventListener("beforeunload", (event) => {
  if (!store.isSaved) event.preventDefault();
});

const hasCaptions = store.listItems().some((item) => item.caption);
viewSelect.value = hasCaptions && !isSearchResult ? "captions" : "all";
viewSelect.hidden = document.querySelector("#toggle-caption").hidden = isSearchResult;
for (const button of document.querySelectorAll("[data-format]:not([data-format=json])")) {
  button.hidden = data.sources.length !== 1 || data.sources[0].isImage;
}
renderList();
list.focusRow();
showStatus(store.editCount ? "Your earlier edits were restored." : "Edits are saved in this browser.");
