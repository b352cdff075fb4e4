for (const slider of document.querySelectorAll(".slider")) {
  const [scan, handle] = [slider.querySelector("select"), slider.querySelector("input")];
  let stops;
  const show = () => {
    const [texts, shares] = stops[handle.value];
    slider.querySelectorAll("output").forEach((output, i) => (output.value = texts[i]));
    slider.querySelectorAll("progress").forEach((bar, i) => (bar.value = shares[i]));
    handle.setAttribute("aria-valuetext", texts[0]);
  };
  const choose = () => {
    stops = JSON.parse(scan.selectedOptions[0].dataset.stops);
    handle.max = stops.length - 1;
    // It starts where purity times yield is largest.
    const merits = stops.map(([, [purity, efficiency]]) => purity * efficiency);
    handle.value = merits.indexOf(Math.max(...merits));
    show();
  };
  scan.addEventListener("change", choose);
  handle.addEventListener("input", show);
  choose();
  slider.hidden = false;
}

// A large graph is shrunk to the page if it can still be read there. A click switches to and from its full size.
for (const graph of document.querySelectorAll(".graph")) {
  const excess = graph.firstElementChild.width.baseVal.value / graph.clientWidth;
  if (excess > 1) {
    graph.style.cursor = "pointer";
    graph.title = "Click to zoom in or out";
    graph.classList.toggle("zoomed", excess > 1.6);
    graph.addEventListener("click", () => graph.classList.toggle("zoomed"));
  }
}
