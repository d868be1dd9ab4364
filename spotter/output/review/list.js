// The list of items. A row gets its fields and images only when it comes near the viewport.

const RENDER_MARGIN = "800px";
const MAX_SIDE_CROP_ASPECT = 16; // A wider crop is legible only above its text, at full width.

function createElement(name, properties, ...children) {
  const element = Object.assign(document.createElement(name), properties);
  element.append(...children);
  return element;
}

class ItemList {
  #element = document.querySelector("#items");
  #store;
  #sources;
  #observer;
  #rows = new Map(); // By item ID.
  ids = []; // In display order.
  selectedId = null;

  constructor(store, sources) {
    [this.#store, this.#sources] = [store, sources];
    const renderVisibleRows = (entries) => {
      for (const { target, isIntersecting } of entries) {
        if (isIntersecting && !target.firstChild) this.renderRow(Number(target.dataset.id));
      }
    };
    const options = { root: this.#element, rootMargin: RENDER_MARGIN };
    this.#observer = new IntersectionObserver(renderVisibleRows, options);
  }

  /** Show `items`. Rows that stay in order keep their elements, and so the scroll position. */
  setItems(items) {
    this.ids = items.map((item) => item.id);
    const idSet = new Set(this.ids);
    for (const [id, row] of this.#rows) {
      if (!idSet.has(id)) row.remove();
    }
    let nextRow = this.#element.firstChild;
    for (const id of this.ids) {
      const row = this.#rows.get(id) ?? this.#createRow(id);
      if (row === nextRow) nextRow = row.nextSibling;
      else this.#element.insertBefore(row, nextRow);
      if (row.firstChild) this.renderRow(id);
    }
  }

  selectRow(id) {
    this.#rows.get(this.selectedId)?.removeAttribute("aria-current");
    this.selectedId = id;
    if (id === null) return;
    const row = this.#rows.get(id);
    if (!row.firstChild) this.renderRow(id);
    row.setAttribute("aria-current", "true");
    row.scrollIntoView({ block: "nearest" });
  }

  /** Focus the selected row, or its field `name`. */
  focusRow(name) {
    const row = this.#rows.get(this.selectedId);
    const target = name ? row?.querySelector(`[name=${name}]`) : row;
    target?.focus({ preventScroll: true });
    if (name === "text") target?.setSelectionRange(target.value.length, target.value.length);
  }

  /** Update a row from the store, except for `skippedField`, which the user is typing in. */
  renderRow(id, skippedField) {
    const [item, row] = [this.#store.getItem(id), this.#rows.get(id)];
    if (!row.firstChild) row.append(document.querySelector("#item-template").content.cloneNode(true));
    const values = { text: item.text, start: formatTimestamp(item.start), end: formatTimestamp(item.end) };
    for (const field of row.querySelectorAll("[name]")) {
      if (field === skippedField) continue;
      if (field.value !== values[field.name]) field.value = values[field.name];
      field.setCustomValidity("");
    }
    row.querySelector("textarea").rows = item.text.split("\n").length;
    row.classList.toggle("doubtful", isDoubtful(item));
    const mark = item.accepted ? "✓ " : isDoubtful(item) ? "doubtful " : "";
    row.querySelector(".score").textContent = mark + (Math.floor(item.score * 100) / 100).toFixed(2);
    const note = row.querySelector(".note");
    note.title = note.textContent = this.#describeItem(item);
    if (row.dataset.lineOwners !== String(item.lineOwners)) {
      row.dataset.lineOwners = item.lineOwners;
      const crops = this.#store.listCrops(item);
      const isWide = ({ rectangle: [x, y, right, bottom] }) => (right - x) / (bottom - y) > MAX_SIDE_CROP_ASPECT;
      row.classList.toggle("wide", !item.thumbnail && crops.some(isWide));
      const images = crops.map(({ image }) => ({ src: image, alt: "" }));
      if (item.thumbnail) images.unshift({ src: item.thumbnail, alt: "", className: "thumbnail" });
      row.querySelector(".crops").replaceChildren(...images.map((each) => createElement("img", each)));
    }
  }

  #describeItem(item) {
    const { name, isImage } = this.#sources[item.source];
    if (!item.match) return item.caption || isImage ? "" : "not a caption";
    return item.match === "exact" ? name : `${item.match} · ${name}`;
  }

  #createRow(id) {
    const row = createElement("li", { className: "item", tabIndex: -1 });
    row.dataset.id = id;
    row.classList.toggle("still", this.#sources[this.#store.getItem(id).source].isImage);
    this.#rows.set(id, row);
    this.#observer.observe(row);
    return row;
  }
}
