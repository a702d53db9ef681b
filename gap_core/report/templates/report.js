"use strict";
const charts = JSON.parse(document.getElementById("charts").textContent);
const pickers = ["map-x", "map-y"].map((id) => document.getElementById(id));
const PRINT_WIDTH = 680; // pixels: fits both A4 and Letter
const config = {
  responsive: true,
  displaylogo: false,
  typesetMath: false,
  modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
};

// The best sellers' names, but for one that would be printed over another.
function designLabels(designs, x, y) {
  const positions = (place) => {
    const scale = charts["map-chart"].axes[place].layout.type === "log" ? Math.log10 : Number;
    const values = designs.values[place].map((value) => (value === null ? null : scale(value)));
    const known = values.filter((value) => value !== null);
    return [values, Math.max(...known) - Math.min(...known)];
  };
  const [[xs, width], [ys, height]] = [positions(x), positions(y)];
  const labels = [];
  designs.labels.forEach((text, row) => {
    const clashes = (other) => Math.abs(other.x - xs[row]) < width / 7 && Math.abs(other.y - ys[row]) < height / 16;
    if (xs[row] === null || ys[row] === null || labels.some(clashes)) return;
    const look = { ax: 44, ay: 22, xanchor: "left", arrowhead: 0, arrowwidth: 0.7, bgcolor: "rgba(255,255,255,0.85)" };
    labels.push({ text, x: xs[row], y: ys[row], font: { size: 11 }, ...look });
  });
  return labels;
}

function onChosenAxes({ data, layout, axes }, isNarrow) {
  const [x, y] = pickers.map((picker) => Number(picker.value));
  const reading = (trace, place, row) =>
    axes[place].named ? `<br>${axes[place].layout.title.text}: ${trace.values[place][row]}` : "";
  return {
    data: data.map((trace) => ({
      ...trace,
      x: trace.values[x],
      y: trace.values[y],
      hovertext: trace.hovertext.map((text, row) => text + reading(trace, x, row) + reading(trace, y, row)),
    })),
    layout: {
      ...layout,
      xaxis: axes[x].layout,
      yaxis: axes[y].layout,
      annotations: isNarrow ? [] : designLabels(data.find((trace) => trace.labels), x, y),
    },
  };
}

function draw(id, width) {
  const place = document.getElementById(id);
  const figure = structuredClone(charts[id]); // Plotly writes its zoom into what it is given
  const { data, layout } = figure.axes ? onChosenAxes(figure, (width ?? place.clientWidth) < 500) : figure;
  Plotly.react(place, data, { ...layout, width, autosize: !width }, config);
}

function drawAll(width) {
  Object.keys(charts).forEach((id) => draw(id, width));
}

drawAll();
pickers.forEach((picker) => picker?.addEventListener("change", () => draw("map-chart")));

document.querySelectorAll('a[href^="#gap-"]').forEach((link) => {
  link.addEventListener("click", () => (document.querySelector(link.hash).open = true));
});

// On paper nothing can be unfolded, and charts do not follow the page's width by themselves.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  folded.forEach((details) => (details.open = true));
  drawAll(PRINT_WIDTH);
});
addEventListener("afterprint", () => {
  folded.forEach((details) => (details.open = false));
  drawAll();
});
