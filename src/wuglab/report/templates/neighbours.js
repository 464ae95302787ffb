(function exploreNeighbours() {
  const [{ rows }, seed, body] = [dataOf("neighbours"), byId("neighbour-seed"), byId("neighbours").tBodies[0]];

  function draw() {
    byId("neighbour-shown").textContent = seed.value;
    body.replaceChildren();
    for (const [, ...cells] of rows.filter((row) => row[0] === Number(seed.value))) {
      const row = body.insertRow();
      cells.forEach((text, n) => add(Object.assign(row.insertCell(), { className: n > 1 ? "long" : "" }), "bdi", text));
    }
  }

  seed.onchange = draw;
  keepInStep(draw);
})();
