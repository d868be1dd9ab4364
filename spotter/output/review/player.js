// The video, or still images where it cannot be played, with the boxes of the selected item.

const SEEK_MARGIN = 0.002; // Seconds; a seek to a frame's exact time may show the previous frame.
const DEFAULT_FRAME_RATE = 25;

function createSvgElement(name, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return element;
}

/** Return the polygon of `line` at `time`, or null if it is hidden then. */
function interpolatePolygon(line, time) {
  const keyframes = line.keyframes ?? [];
  if (keyframes.length < 2) return line.polygon;
  const index = Math.max(keyframes.findLastIndex((keyframe) => keyframe.time <= time), 0);
  const [before, after = before] = keyframes.slice(index, index + 2);
  if (!before.visible) return null;
  const span = after.time - before.time;
  const fraction = span > 0 ? Math.max(time - before.time, 0) / span : 0;
  return before.polygon.map((point, corner) =>
    point.map((value, axis) => value + fraction * (after.polygon[corner][axis] - value)),
  );
}

class Player {
  #video = document.querySelector("#video");
  #source = null;
  #item = null;
  #crops = [];
  #state = "loading"; // Or "ready", "unplayable", or "still" for a source that is not a video.

  /** `onPlayback` receives the time of each frame that is shown while the video plays. */
  constructor(onPlayback) {
    const video = this.#video;
    const playhead = document.querySelector("#playhead");
    const filePicker = document.querySelector("#video-file");
    const renderFrame = () => {
      if (video.paused) return;
      onPlayback(this.time);
      this.#renderOverlay();
      requestAnimationFrame(renderFrame);
    };
    video.addEventListener("loadedmetadata", () => {
      this.#setState(video.videoWidth ? "ready" : "unplayable"); // Else only its audio decodes.
      this.#seekToItem();
    });
    video.addEventListener("error", () => this.#setState("unplayable"));
    video.addEventListener("play", renderFrame);
    for (const type of ["play", "pause", "seeking"]) {
      video.addEventListener(type, () => this.#renderOverlay());
    }
    playhead.addEventListener("input", () => {
      video.currentTime = playhead.valueAsNumber;
      onPlayback(this.time);
    });
    document.querySelector("#open-video").addEventListener("click", () => filePicker.click());
    filePicker.addEventListener("change", () => {
      this.#source.url = URL.createObjectURL(filePicker.files[0]);
      this.#loadSource();
    });
  }

  get isReady() {
    return this.#state === "ready";
  }

  /** The position in the source's seconds, which start at its first frame. */
  get time() {
    return Math.max(this.#video.currentTime - this.#source.offset, 0);
  }

  get frameDuration() {
    return 1 / (this.#source?.rate || DEFAULT_FRAME_RATE);
  }

  /** Draw the boxes of `item`, which may be null. With `seek`, also show its sharpest frame. */
  showItem(item, crops, source, seek) {
    [this.#item, this.#crops] = [item, crops];
    if (source !== this.#source) {
      this.#source = source;
      this.#loadSource();
    } else if (seek) {
      this.#seekToItem();
    }
    this.#renderStills();
    this.#renderOverlay();
  }

  seekToTime(time) {
    if (!this.isReady) return;
    this.#video.pause();
    this.#video.currentTime = this.#source.offset + Math.max(time, 0) + SEEK_MARGIN;
  }

  togglePlayback() {
    if (!this.isReady) return;
    // A seek or pause that interrupts `play` rejects its promise.
    if (this.#video.paused) this.#video.play().catch(() => {});
    else this.#video.pause();
  }

  #loadSource() {
    const { url, width, height, isImage } = this.#source;
    document.querySelector("#stage").style.aspectRatio = `${width} / ${height}`;
    document.querySelector("#overlay").setAttribute("viewBox", `0 0 ${width} ${height}`);
    this.#video.pause();
    if (url) this.#video.src = url;
    else this.#video.removeAttribute("src");
    this.#video.load();
    this.#setState(url ? "loading" : isImage ? "still" : "unplayable");
  }

  #setState(state) {
    this.#state = state;
    this.#video.hidden = document.querySelector("#transport").hidden = !this.isReady;
    document.querySelector("#fallback").hidden = state !== "unplayable";
    this.#renderStills();
    this.#renderOverlay();
  }

  #seekToItem() {
    if (!this.#item) return;
    const { start, end, lines } = this.#item;
    const line = lines.find(({ time }) => time >= start && time < end);
    this.seekToTime(line ? line.time : (start + end) / 2);
  }

  /** Without a video, draw the frame's thumbnail if there is one, or else the crops in position. */
  #renderStills() {
    const { width, height, image } = this.#source;
    const frameImage = this.#item?.thumbnail ?? image;
    const stills = frameImage ? [{ image: frameImage, rectangle: [0, 0, width, height] }] : this.#crops;
    const elements = (this.isReady ? [] : stills).map(({ image, rectangle: [x, y, right, bottom] }) =>
      createSvgElement("image", { href: image, x, y, width: right - x, height: bottom - y }),
    );
    document.querySelector("#stills").replaceChildren(...elements);
  }

  #renderOverlay() {
    const item = this.#item;
    let polygons = item?.lines.map((line) => line.polygon) ?? [];
    if (this.isReady) {
      const { time } = this;
      const isOnScreen = item && time >= item.start && time < item.end;
      polygons = isOnScreen ? item.lines.map((line) => interpolatePolygon(line, time)) : [];
      const { duration, currentTime, paused } = this.#video;
      const range = { min: this.#source.offset, max: duration, value: currentTime };
      Object.assign(document.querySelector("#playhead"), range);
      document.querySelector("#clock").textContent = formatTimestamp(time).slice(0, -2);
      document.querySelector("#play").textContent = paused ? "Play" : "Pause";
    }
    const elements = polygons
      .filter(Boolean)
      .map((polygon) => createSvgElement("polygon", { points: polygon.join(" ") }));
    document.querySelector("#boxes").replaceChildren(...elements);
  }
}
