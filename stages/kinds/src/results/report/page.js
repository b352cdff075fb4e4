const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const signed = (number) => String(number).replace("-", "−");

// A scan's slider. The browser would restore its controls after this script has run, and leave the numbers behind. So
// they are not restored for it, and it keeps its own state in the history.
all(".slider").forEach((slider, position) => {
  const [menu, handle, box] = all("select, input", slider);
  const key = `slider${position}`;
  const FEW_STOPS = 30;
  let stops;

  const nearest = (wanted) => stops.reduce((a, b) => (Math.abs(b[0] - wanted) < Math.abs(a[0] - wanted) ? b : a));
  const show = (wanted) => {
    const [threshold, texts, shares] = nearest(wanted);
    all("output", slider).forEach((output, i) => (output.value = texts[i]));
    all("progress", slider).forEach((bar, i) => (bar.value = shares[i]));
    slider.querySelector(".scanned").textContent = signed(threshold);
    slider.querySelector(".nearest").hidden = threshold === wanted;
  };
  const move = (wanted) => {
    box.value = handle.value = wanted;
    show(wanted);
  };
  const choose = (wanted) => {
    stops = JSON.parse(menu.selectedOptions[0].dataset.stops);
    // The travel is even in the threshold, in round steps. It leaves a long tail to the box.
    const quantile = (share) => stops[Math.round(share * (stops.length - 1))][0];
    const reach = stops.length > FEW_STOPS ? 3 * (quantile(0.75) - quantile(0.25)) : Infinity;
    const low = Math.max(quantile(0), quantile(0.25) - reach);
    const high = Math.min(quantile(1), quantile(0.75) + reach);
    const power = Math.floor(Math.log10(high - low || 1)) - 2;
    const round = (steps) => Number(`${steps}e${power}`);
    handle.step = round(1);
    handle.min = round(Math.floor(low / round(1)));
    handle.max = round(Math.ceil(high / round(1)));
    // It starts where purity times yield is largest.
    const merit = ([, , [purity, efficiency]]) => purity * efficiency;
    move(wanted ?? stops.reduce((a, b) => (merit(b) > merit(a) ? b : a))[0]);
  };

  menu.addEventListener("change", () => choose());
  handle.addEventListener("input", () => {
    box.value = stops.length > FEW_STOPS ? handle.valueAsNumber : nearest(handle.valueAsNumber)[0];
    show(box.valueAsNumber);
  });
  box.addEventListener("input", () => {
    if (Number.isNaN(box.valueAsNumber)) return;
    handle.value = box.value;
    show(box.valueAsNumber);
  });
  const remember = () => {
    const threshold = Number.isNaN(box.valueAsNumber) ? null : box.valueAsNumber;
    history.replaceState({ ...history.state, [key]: { scan: menu.value, threshold } }, "");
  };
  slider.addEventListener("change", remember);
  addEventListener("hashchange", remember);

  const saved = history.state?.[key];
  const isKnown = [...menu.options].some((option) => option.value === saved?.scan);
  if (isKnown) menu.value = saved.scan;
  choose(isKnown ? saved.threshold : null);
  slider.hidden = false;
});

// A table that is cut off says so.
for (const frame of all(".scroll:not(.graph)")) {
  const hint = Object.assign(document.createElement("p"), { className: "note more screen" });
  const update = () => {
    const edge = frame.getBoundingClientRect().right + 1;
    const beyond = all("tr:first-child > *", frame.querySelector("thead") ?? frame);
    const count = beyond.filter((cell) => cell.getBoundingClientRect().right > edge).length;
    hint.hidden = frame.scrollWidth <= frame.clientWidth + 1;
    hint.textContent = count ? `${count} more column${count > 1 ? "s" : ""} →` : "← more";
    frame.classList.toggle("cut", count > 0);
  };
  frame.before(hint);
  frame.addEventListener("scroll", update, { passive: true });
  new ResizeObserver(update).observe(frame);
}

// The large view of a figure, from which it is saved.
const viewer = document.querySelector(".viewer");
const view = viewer.querySelector(".view");
let fileStem;

for (const panel of all(".panel")) {
  const picture = panel.querySelector(":scope > svg, :scope > img");
  const caption = panel.querySelector(":scope > p")?.textContent ?? "";
  const button = Object.assign(document.createElement("button"), { className: "enlarge screen", textContent: "Enlarge, save" });
  const open = () => {
    fileStem = [panel.dataset.file, caption.replace(/[^\p{L}\p{N}._-]+/gu, "_")].filter(Boolean).join("_");
    viewer.querySelector("b").textContent = [panel.dataset.name, caption].filter(Boolean).join(": ");
    viewer.querySelector("[value=svg]").hidden = picture.src && !picture.src.startsWith("data:image/svg");
    view.replaceChildren(picture.cloneNode(true));
    viewer.showModal();
  };
  panel.append(button);
  button.addEventListener("click", open);
  picture.addEventListener("click", open);
}

// The page holds each letter's outline once, so a figure that leaves it takes its own along.
function standalone(picture) {
  if (picture.src) return picture.src;
  const copy = picture.cloneNode(true);
  const letters = document.createElementNS(copy.namespaceURI, "defs");
  for (const link of new Set(all("use", copy).map((use) => use.getAttribute("href")))) {
    if (!copy.querySelector(link)) letters.append(document.querySelector(link).cloneNode(true));
  }
  copy.prepend(letters);
  return `data:image/svg+xml,${encodeURIComponent(new XMLSerializer().serializeToString(copy))}`;
}

async function loaded(picture) {
  const image = new Image();
  image.src = standalone(picture);
  await image.decode();
  return image;
}

const download = (href, extension) =>
  Object.assign(document.createElement("a"), { href, download: `${fileStem}.${extension}` }).click();

const savers = {
  svg: (picture) => download(standalone(picture), "svg"),
  async png(picture) {
    const image = await loaded(picture);
    const scale = image.src.startsWith("data:image/svg") ? 3 : 1;
    const canvas = Object.assign(document.createElement("canvas"), { width: scale * image.width, height: scale * image.height });
    const brush = Object.assign(canvas.getContext("2d"), { fillStyle: "#fff" });
    brush.fillRect(0, 0, canvas.width, canvas.height);
    brush.drawImage(image, 0, 0, canvas.width, canvas.height);
    download(canvas.toDataURL(), "png");
  },
  pdf: () => print(),
};

// While the large view is open, printing gives the figure alone, on a page of its size.
const sheet = document.head.appendChild(document.createElement("style"));
addEventListener("beforeprint", () => {
  const picture = viewer.open && view.firstElementChild;
  const [width, height] = picture?.src
    ? [picture.naturalWidth, picture.naturalHeight]
    : [picture?.width?.baseVal.value, picture?.height?.baseVal.value];
  sheet.textContent = width ? `@page { size: ${width}px ${height}px; margin: 0; }` : "";
});
viewer.addEventListener("click", ({ target }) => {
  if (target === viewer) viewer.close();
  if (target.matches("button[value]")) savers[target.value](view.firstElementChild);
});

// The graph and the lists of stages and parameters. A figure's link leaves only what lies behind that figure.
const graph = document.querySelector(".graph");
if (graph) {
  const drawing = graph.firstElementChild;
  const edges = all("[data-from]", graph);
  const zoom = document.querySelector(".zoom");
  const setZoom = (isFull) => {
    graph.classList.toggle("zoomed", isFull);
    zoom.textContent = isFull ? "Fit to the page" : "Full size";
  };
  const width = drawing.width.baseVal.value;
  zoom.hidden = width <= graph.clientWidth;
  zoom.addEventListener("click", () => setZoom(!graph.classList.contains("zoomed")));
  setZoom(width > 1.4 * graph.clientWidth);
  // On paper its names would be under 7 points, and the list says the same.
  graph.classList.toggle("screen", width > 930 || drawing.height.baseVal.value > 1100);

  for (const box of all("[data-stage]", graph)) {
    const stage = box.dataset.stage;
    const own = edges.filter(({ dataset }) => dataset.from === stage || dataset.to === stage);
    const light = (isLit) => own.forEach((edge) => edge.classList.toggle("lit", isLit));
    box.addEventListener("pointerenter", () => light(true));
    box.addEventListener("pointerleave", () => light(false));
    box.addEventListener("click", () => {
      const details = document.querySelector(`details[data-stage="${stage}"]`);
      details.hidden = false;
      details.open = true;
      details.scrollIntoView({ block: "nearest" });
    });
  }

  const follow = () => {
    const trail = document.querySelector(".trail:target")?.dataset;
    const has = (list, position) => !trail || trail[list].split(" ").includes(position);
    for (const edge of edges) {
      edge.classList.toggle("faint", !(has("stages", edge.dataset.from) && has("stages", edge.dataset.to)));
    }
    for (const box of all("[data-stage]", graph)) {
      box.classList.toggle("faint", !has("stages", box.dataset.stage));
      box.classList.toggle("maker", Boolean(trail) && has("makers", box.dataset.stage));
    }
    for (const details of all("details[data-stage]")) details.hidden = !has("stages", details.dataset.stage);
    for (const param of all("[data-param]")) param.hidden = !has("params", param.dataset.param);
    const maker = graph.querySelector(".maker");
    if (maker) graph.scrollLeft += maker.getBoundingClientRect().right - graph.getBoundingClientRect().right + 20;
  };
  addEventListener("hashchange", follow);
  addEventListener("pageshow", follow);
}
