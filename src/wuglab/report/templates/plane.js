(function explorePlane() {
  const data = dataOf("plane");
  const [svg, panel, seed, step, word] = ["", "-panel", "-seed", "-step", "-word"].map((s) => byId("plane" + s));
  const [LEFT, RIGHT, TOP, BOTTOM, NEAR] = [54, 12, 12, 42, 8];
  let exemplars = [];

  function shape(tag, attributes, text = "") {
    const element = svg.appendChild(document.createElementNS(svg.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
  }

  // One scale serves both axes, so that what looks nearer is nearer.
  function scales(points, width, height) {
    const [xs, ys] = [0, 1].map((axis) => [
      points.reduce((least, p) => Math.min(least, p[axis]), Infinity),
      points.reduce((most, p) => Math.max(most, p[axis]), -Infinity),
    ]);
    const [across, up] = [width - LEFT - RIGHT, height - TOP - BOTTOM];
    const unit = 0.96 * Math.min(across / (xs[1] - xs[0] || 1), up / (ys[1] - ys[0] || 1));
    return {
      unit,
      x: (value) => LEFT + across / 2 + (value - (xs[0] + xs[1]) / 2) * unit,
      y: (value) => TOP + up / 2 - (value - (ys[0] + ys[1]) / 2) * unit,
    };
  }

  function drawAxes({ unit, x, y }, width, height) {
    const power = 10 ** Math.floor(Math.log10(70 / unit));
    const gap = [1, 2, 5, 10].map((n) => n * power).find((size) => size * unit >= 70);
    const text = { "font-size": 12, fill: "#555", "text-anchor": "middle" };
    for (let n = Math.ceil((LEFT - x(0)) / unit / gap); x(n * gap) < width - RIGHT; n++) {
      shape("line", { x1: x(n * gap), x2: x(n * gap), y1: TOP, y2: height - BOTTOM, stroke: "#eee" });
      shape("text", { ...text, class: "tick-x", x: x(n * gap), y: height - BOTTOM + 15 }, +(n * gap).toPrecision(3));
    }
    for (let n = Math.ceil((y(0) - height + BOTTOM) / unit / gap); y(n * gap) > TOP; n++) {
      shape("line", { x1: LEFT, x2: width - RIGHT, y1: y(n * gap), y2: y(n * gap), stroke: "#eee" });
      shape("text", { ...text, class: "tick-y", "text-anchor": "end", x: LEFT - 4, y: y(n * gap) + 4 }, +(n * gap).toPrecision(3));
    }
    shape("text", { ...text, x: width / 2, y: height - 8 }, "First component");
    shape("text", { ...text, transform: `translate(14 ${height / 2}) rotate(-90)` }, "Second component");
  }

  function show(exemplar) {
    word.hidden = !exemplar;
    if (!exemplar) return;
    word.textContent = exemplar.word;
    word.style.left = `${Math.min(exemplar.x + 8, svg.clientWidth - word.offsetWidth)}px`;
    word.style.top = `${exemplar.y - 28}px`;
  }

  function listNear(path, points) {
    const distance = (e) => Math.min(...points.map((p) => Math.hypot(p[0] - e.point[0], p[1] - e.point[1])));
    const item = add(byId("plane-near"), "li");
    item.append("Known words near the path of ");
    add(item, "bdi", path.category);
    item.append(": ");
    const ranked = exemplars.map((e) => [distance(e), e]).sort((a, b) => a[0] - b[0]);
    for (const [, exemplar] of ranked.slice(0, NEAR)) {
      const button = add(item, "button", exemplar.word);
      button.style.color = exemplar.colour;
      button.onfocus = button.onpointerenter = () => show(exemplar);
      button.onblur = button.onpointerleave = () => show(null);
    }
  }

  function draw() {
    const plane = data.panels[panel.selectedIndex];
    const all = [...plane.regions.flatMap((r) => [...r.points, ...r.outline]), ...plane.paths.flatMap((p) => p.points)];
    const [width, height] = [svg.clientWidth || 600, svg.clientHeight || 400];
    const scale = scales(all, width, height);
    const [x, y] = [(p) => scale.x(p[0]), (p) => scale.y(p[1])];
    const line = (points) => points.map((p) => `${x(p)},${y(p)}`).join(" ");
    for (const element of [svg, byId("plane-legend"), byId("plane-near")]) element.replaceChildren();
    show(null);
    drawAxes(scale, width, height);
    exemplars = [];
    plane.regions.forEach(({ category, colour, points, words, outline }, n) => {
      add(byId("plane-legend"), "span", `${n % 2 ? "■" : "●"} ${category}`).style.color = colour;
      points.forEach((point, i) => {
        exemplars.push({ x: x(point), y: y(point), point, colour, word: words[i] });
        shape("rect", { class: "exemplar", x: x(point) - 2.5, y: y(point) - 2.5, width: 5, height: 5, rx: n % 2 ? 0 : 3, fill: colour, opacity: 0.4 });
      });
      shape("polygon", { class: "region", points: line(outline), fill: colour, "fill-opacity": 0.06, stroke: colour, "stroke-dasharray": "5 4" });
    });
    for (const { centroid, colour } of plane.regions) {
      const d = `M${x(centroid) - 7},${y(centroid) - 7}l14,14m0,-14l-14,14`;
      shape("path", { d, stroke: "#000", "stroke-width": 6 });
      shape("path", { class: "centroid", d, stroke: colour, "stroke-width": 3.5 });
    }
    for (const path of plane.paths.filter((p) => p.seed === Number(seed.value))) {
      const points = path.points.filter((p) => p[2] <= Number(step.value));
      const { colour } = plane.regions.find((region) => region.category === path.category);
      shape("polyline", { points: line(points), fill: "none", stroke: "#000", "stroke-width": 4.5 });
      shape("polyline", { class: "path", points: line(points), fill: "none", stroke: colour, "stroke-width": 2.5 });
      shape("circle", { cx: x(points[0]), cy: y(points[0]), r: 4, fill: "#fff", stroke: "#000" });
      shape("circle", { cx: x(points.at(-1)), cy: y(points.at(-1)), r: 6, fill: colour, stroke: "#000", "stroke-width": 1.5 });
      listNear(path, points);
    }
    byId("plane-step-number").textContent = step.value;
  }

  function restart() {
    const paths = data.panels[panel.selectedIndex].paths.filter((p) => p.seed === Number(seed.value));
    step.max = paths[0]?.points.at(-1)[2] ?? 0;
    step.value = step.max;
    draw();
  }

  svg.onpointermove = svg.onpointerdown = (event) => {
    const frame = svg.getBoundingClientRect();
    const distance = (e) => Math.hypot(e.x + frame.left - event.clientX, e.y + frame.top - event.clientY);
    const nearest = exemplars.reduce((best, e) => (distance(e) < distance(best) ? e : best));
    show(distance(nearest) <= 14 ? nearest : null);
  };
  panel.onchange = seed.onchange = restart;
  step.oninput = draw;
  new ResizeObserver(draw).observe(svg); // It has no size until its fold is opened.
  keepInStep(restart);
})();
