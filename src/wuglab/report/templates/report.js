"use strict";
// A study's text only ever enters the page through textContent and Option.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const colours = new Map(data.colours);

function offer(select, values) {
  select.replaceChildren(...[...new Set(values)].map((value) => new Option(value)));
}

function fill(table, rows) {
  table.tBodies[0].replaceChildren();
  for (const values of rows) {
    const row = table.tBodies[0].insertRow();
    for (const value of values) {
      const cell = row.insertCell();
      const isNumber = typeof value === "number";
      cell.textContent = isNumber ? value.toFixed(2) : value;
      if (isNumber) cell.className = "number";
    }
  }
}

function setUpPlane() {
  const [svg, panel, seed, step, word] = ["", "-panel", "-seed", "-step", "-word"].map((s) => byId("plane" + s));
  let exemplars = [];

  function add(tag, attributes, text) {
    const element = svg.appendChild(document.createElementNS(svg.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text ?? "";
  }

  function scale(points, axis, from, to) {
    const low = points.reduce((least, p) => Math.min(least, p[axis]), Infinity);
    const high = points.reduce((most, p) => Math.max(most, p[axis]), -Infinity);
    return (p) => from + ((p[axis] - low) / (high - low || 1)) * (to - from);
  }

  function draw() {
    const plane = data.planes[panel.selectedIndex];
    const all = [...plane.regions.flatMap((r) => [...r.points, ...r.outline]), ...plane.paths.flatMap((p) => p.points)];
    const { width, height } = svg.getBoundingClientRect();
    const x = scale(all, 0, 30, width - 15);
    const y = scale(all, 1, height - 30, 15);
    const line = (points) => points.map((p) => `${x(p)},${y(p)}`).join(" ");
    svg.replaceChildren();
    byId("plane-legend").replaceChildren();
    exemplars = [];
    plane.regions.forEach((region, n) => {
      const colour = colours.get(region.category);
      const key = byId("plane-legend").appendChild(document.createElement("span"));
      key.textContent = `${n % 2 ? "■" : "●"} ${region.category}`;
      key.style.color = colour;
      region.points.forEach((p, i) => {
        exemplars.push({ x: x(p), y: y(p), word: region.words[i] });
        add("rect", { class: "exemplar", x: x(p) - 2.5, y: y(p) - 2.5, width: 5, height: 5, rx: n % 2 ? 0 : 3, fill: colour, opacity: 0.4 });
      });
      add("polygon", { class: "region", points: line(region.outline), fill: colour, "fill-opacity": 0.06, stroke: colour, "stroke-dasharray": "5 4" });
    });
    for (const path of plane.paths.filter((p) => p.seed === Number(seed.value))) {
      const points = path.points.filter((p) => p[2] <= Number(step.value));
      const colour = colours.get(path.category);
      add("polyline", { points: line(points), fill: "none", stroke: "#000", "stroke-width": 4.5 });
      add("polyline", { class: "path", points: line(points), fill: "none", stroke: colour, "stroke-width": 2.5 });
      add("circle", { cx: x(points[0]), cy: y(points[0]), r: 4, fill: "#fff", stroke: "#000" });
      add("circle", { cx: x(points.at(-1)), cy: y(points.at(-1)), r: 7, fill: colour, stroke: "#000", "stroke-width": 1.5 });
    }
    const label = { "text-anchor": "middle", "font-size": 12, fill: "#555" };
    add("text", { ...label, x: width / 2, y: height - 9 }, "First component");
    add("text", { ...label, transform: `translate(16 ${height / 2}) rotate(-90)` }, "Second component");
    byId("plane-step-number").textContent = step.value;
  }

  function restart() {
    const paths = data.planes[panel.selectedIndex].paths.filter((p) => p.seed === Number(seed.value));
    step.max = paths[0].points.at(-1)[2];
    step.value = step.max;
    draw();
  }

  function point(event) {
    const frame = svg.getBoundingClientRect();
    const distance = (e) => Math.hypot(e.x + frame.left + 1 - event.clientX, e.y + frame.top + 1 - event.clientY);
    const nearest = exemplars.reduce((best, e) => (distance(e) < distance(best) ? e : best));
    word.hidden = distance(nearest) > 14;
    word.textContent = nearest.word;
    word.style.left = `${Math.min(nearest.x + 8, frame.width - word.offsetWidth)}px`;
    word.style.top = `${nearest.y - 28}px`;
  }

  offer(panel, data.planes.map((plane) => plane.name));
  offer(seed, data.planes[0].paths.map((path) => path.seed));
  panel.onchange = seed.onchange = restart;
  step.oninput = window.onresize = draw;
  svg.onpointermove = svg.onpointerdown = point;
  restart();
}

function setUpNeighbours() {
  const seed = byId("neighbour-seed");
  offer(seed, data.neighbours.map((row) => row[0]));
  seed.onchange = () =>
    fill(byId("neighbours"), data.neighbours.filter((row) => row[0] === Number(seed.value)).map((row) => row.slice(1)));
  seed.onchange();
}

function setUpItems() {
  const [search, more] = [byId("item-search"), byId("item-more")];
  const rows = data.items.map(([contrast, category, good, bad, ...numbers]) =>
    [contrast, category, bad ? `${good} / *${bad}` : good, ...numbers]);

  function show(count) {
    const wanted = search.value.trim().toLowerCase();
    const found = rows.filter((row) => row.slice(0, 3).join(" ").toLowerCase().includes(wanted));
    fill(byId("items"), found.slice(0, count));
    byId("item-count").textContent = `${Math.min(count, found.length)} of ${found.length}`;
    more.hidden = count >= found.length;
    more.onclick = () => show(count + 100);
  }

  search.oninput = () => show(15);
  show(15);
}

if (data.planes.length) setUpPlane();
if (data.neighbours.length) setUpNeighbours();
setUpItems();
