"use strict";
const charts = JSON.parse(document.getElementById("charts").textContent);
const pickers = ["map-x", "map-y"].map((id) => document.getElementById(id));
const PRINT_WIDTH = 680; // pixels: fits both A4 and Letter
const FRAME = { width: 150, height: 85 }; // pixels of the map that go to its axes and legends
const config = {
  doubleClick: "autosize",
  responsive: true,
  displaylogo: false,
  typesetMath: false,
  modeBarButtons: [["toImage", "zoom2d", "pan2d", "autoScale2d"]],
};

// The best sellers' names, each on a side where it hides neither a gap nor another name.
function designLabels([, designs, gaps], axes, [x, y], width, height) {
  const pixels = (trace, place, size) => {
    const { type, range: [low, high] } = axes[place].layout;
    return trace.values[place].map((value) => (size * (onScale(type, value) - low)) / (high - low));
  };
  const spots = (trace) => {
    const ups = pixels(trace, y, height);
    return pixels(trace, x, width).map((across, row) => ({ across, up: ups[row], reach: 12 }));
  };
  const [taken, homes] = [spots(gaps), spots(designs)];
  return designs.labels.flatMap((text, row) => {
    const [home, reach] = [homes[row], 3.5 * text.replace(/&\w+;/g, "&").length + 4];
    const isFree = ({ across, up }) =>
      across > reach && across < width - reach && up > 8 && up < height - 8 &&
      !taken.some((other) => Math.abs(other.across - across) < other.reach + reach && Math.abs(other.up - up) < 22);
    const spot = [[1, -1], [-1, 1], [1, 1], [-1, -1]]
      .map(([right, up]) => ({ across: home.across + right * (reach + 20), up: home.up + up * 30, reach }))
      .find(isFree);
    if (!spot) return [];
    taken.push(spot);
    const [atX, atY] = [x, y].map((place) => onScale(axes[place].layout.type, designs.values[place][row]));
    const look = { arrowhead: 6, arrowwidth: 0.9, bgcolor: "rgba(255,255,255,0.85)", font: { size: 11 } };
    return { text, x: atX, y: atY, ax: spot.across - home.across, ay: home.up - spot.up, ...look };
  });
}

function onScale(type, value) {
  return type === "log" ? Math.log10(value ?? NaN) : (value ?? NaN);
}

function onChosenAxes({ data, layout, axes }, width, height) {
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
      annotations: width < 500 ? [] : designLabels(data, axes, [x, y], width - FRAME.width, height - FRAME.height),
    },
  };
}

function draw(id, width) {
  const place = document.getElementById(id);
  const figure = structuredClone(charts[id]); // Plotly writes its zoom into what it is given
  const { data, layout } = figure.axes ? onChosenAxes(figure, width ?? place.clientWidth, place.clientHeight) : figure;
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
