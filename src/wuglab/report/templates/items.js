(function exploreItems() {
  const data = dataOf("items");
  const [condition, search, more] = ["condition", "search", "more"].map((name) => byId(`item-${name}`));
  const headers = [...byId("items").tHead.rows[0].cells];
  const column = (name) => data.columns.indexOf(name);
  const collator = new Intl.Collator(undefined, { numeric: true });
  const first = Number(byId("items").dataset.first);
  let [count, sortedBy, sign] = [first, data.shown.length, 1];

  const menus = data.menus.map((name) => {
    const label = document.createElement("label");
    label.append(`${name} `);
    const menu = Object.assign(add(label, "select"), { name, autocomplete: "off" });
    const values = [...new Set(data.rows.map((row) => row[column(name)]))].filter(Boolean).sort(collator.compare);
    menu.append(new Option("all", ""), ...values.map((value) => new Option(value, value)));
    search.parentElement.before(label);
    return menu;
  });

  // A term that names a contrast, in any order of its categories, chooses that contrast.
  const key = (name) => name.toLowerCase().split("-").sort().join("-");
  const contrasts = new Set(data.rows.map((row) => key(row[column("contrast")])));

  function matches(row, term) {
    if (term.includes("-") && contrasts.has(key(term))) return key(row[column("contrast")]) === key(term);
    return row.slice(1).some((cell) => cell.toLowerCase().includes(term));
  }

  function found() {
    const terms = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const rows = data.rows
      .map((row, n) => ({ row, cells: [...data.shown.map((name) => row[column(name)]), ...data.scores[condition.value][n]] }))
      .filter(({ row }) => menus.every((menu) => !menu.value || row[column(menu.name)] === menu.value))
      .filter(({ row }) => terms.every((term) => matches(row, term)));
    const isNumber = (text) => text !== "" && !isNaN(text);
    const order = (a, b) => (isNumber(a) && isNumber(b) ? a - b : collator.compare(a, b));
    // Ties go by the same condition's other measures, such as its margin.
    const keys = [sortedBy, ...data.measures.map((_, n) => data.shown.length + n)];
    const compare = (a, b) => keys.reduce((sofar, n) => sofar || order(a.cells[n] ?? Infinity, b.cells[n] ?? Infinity), 0);
    return rows.sort((a, b) => sign * compare(a, b));
  }

  // All that the controls say, since they do not print.
  function described(total) {
    const parts = [`${Math.min(count, total)} of ${total}`];
    if (data.conditions.length > 1) parts.push(`for '${condition.value}'`);
    parts.push(...menus.filter((menu) => menu.value).map((menu) => `where ${menu.name} is ${menu.value}`));
    if (search.value.trim()) parts.push(`with “${search.value.trim()}”`);
    parts.push(`the ${sign > 0 ? "lowest" : "highest"} ${headers[sortedBy].textContent} first`);
    return parts.join(", ");
  }

  function asCsv() {
    // A spreadsheet would run text that begins like a formula.
    const text = (cell) => `"${cell.replace(/^(?=[-=+@\t\r])(?![-+]?[\d.]+$)/, "'").replaceAll('"', '""')}"`;
    const lines = found().map(({ row, cells }) => [...[condition.value, ...row].map(text), ...cells.slice(data.shown.length)]);
    return `\ufeff${[["condition", ...data.columns, ...data.measures].map(text), ...lines].join("\n")}\n`;
  }

  function draw() {
    const [rows, body] = [found(), byId("items").tBodies[0]];
    body.replaceChildren();
    for (const { row, cells } of rows.slice(0, count)) {
      const line = body.insertRow();
      cells.forEach((value, n) => {
        const cell = line.insertCell();
        if (n >= data.shown.length) {
          cell.dataset.name = headers[n].textContent;
          return Object.assign(cell, { className: "number", textContent: value?.toFixed(2).replace("-", "−") ?? "" });
        }
        addSentence(cell, value);
        if (data.shown[n] !== "sentence") return;
        cell.className = "long";
        if (row[column("bad")]) cell.append(` / ${data.mark}`), addSentence(cell, row[column("bad")]);
      });
    }
    headers.forEach((header, n) => header.setAttribute("aria-sort", n !== sortedBy ? "none" : sign > 0 ? "ascending" : "descending"));
    byId("item-count").textContent = described(rows.length);
    more.hidden = count >= rows.length;
  }

  headers.forEach((header, n) => {
    header.querySelector("button").onclick = () => {
      [sign, sortedBy] = [n === sortedBy ? -sign : 1, n];
      draw();
    };
  });
  for (const control of [condition, search, ...menus]) {
    control.oninput = () => {
      count = first;
      draw();
    };
  }
  more.onclick = () => {
    count += 100;
    draw();
  };
  byId("item-save").onclick = (event) => {
    event.target.href = URL.createObjectURL(new Blob([asCsv()], { type: "text/csv" }));
  };
  keepInStep(draw);
})();
