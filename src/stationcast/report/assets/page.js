"use strict";

/** Draws the charts under `root`, and makes its tables sortable and its choices work. */
function enliven(root) {
  root.querySelectorAll("figure.sortable").forEach(makeSortable);
  root.querySelectorAll(".choice").forEach((choice) => {
    choice.querySelector("select").onchange = () => showChosen(choice);
    showChosen(choice);
  });
  root.querySelectorAll(".chart").forEach((holder) => {
    holder.definition = JSON.parse(holder.firstElementChild.textContent);
    resized.observe(holder);
    queueDrawing(holder);
  });
}

/** Replaces the content of `holder` with HTML that stationcast made. */
function replaceContent(holder, html) {
  holder.querySelectorAll(".chart").forEach((chart) => {
    resized.unobserve(chart);
    chart.view?.finalize();
  });
  holder.innerHTML = html;
  enliven(holder);
}

const resized = new ResizeObserver((changes) => changes.forEach(({ target }) => queueDrawing(target)));
let drawings = Promise.resolve();

// One chart at a time, with a pause between, so that the page answers while it is being drawn.
function queueDrawing(holder) {
  drawings = drawings
    .then(() => draw(holder))
    .then((drew) => drew && new Promise((resume) => setTimeout(resume)))
    .catch(console.error);
}

async function draw(holder) {
  const width = holder.clientWidth || CHART_THEME.view.continuousWidth;
  if (!holder.isConnected || Math.abs(width - holder.dataset.drawn) < 20) return false;
  const chart = holder.definition;
  const onePanel = (chart.mark || chart.layer) && !["row", "column", "facet"].some((by) => chart.encoding?.[by]);
  const size = onePanel ? { width, autosize: { type: "fit-x", contains: "padding" } } : {};
  if (chart.usermeta?.aspect) size.height = width / chart.usermeta.aspect;
  const legend = { ...CHART_THEME.legend, columns: Math.max(2, Math.floor(width / 92)) };
  const compiled = vegaLite.compile({ ...chart, ...size }, { config: { ...CHART_THEME, legend } }).spec;
  holder.view?.finalize();
  holder.view = new vega.View(vega.parse(compiled), { renderer: "svg", container: holder });
  holder.view.addEventListener("click", (event, item) => choose(holder, item?.datum?.choose));
  await holder.view.runAsync();
  holder.dataset.drawn = width;
  return true;
}

async function showChosen(choice) {
  const option = choice.querySelector("select").selectedOptions[0];
  const packed = Uint8Array.from(atob(option.dataset.packed), (letter) => letter.charCodeAt(0));
  const html = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
  if (option.selected) replaceContent(choice.querySelector(".chosen"), html);
}

/** Shows the option called `name`, in whichever choice of the same article has it. */
function choose(from, name) {
  const option = [...from.closest("article").querySelectorAll(".choice option")].find(({ value }) => value === name);
  if (!option) return;
  option.selected = true;
  const choice = option.closest(".choice");
  showChosen(choice).then(() => choice.scrollIntoView());
}

function makeSortable(figure) {
  const body = figure.querySelector("tbody");
  const rows = [...body.rows];
  const first = rows.filter((row) => !row.hidden).length;
  let limit = first;
  const tools = element("div", { className: "tools" });
  const search = element("input", { type: "search", placeholder: "Search", ariaLabel: "Search the table" });
  const count = element("span");
  const more = element("button", { className: "link", textContent: "Show more" });
  tools.append(search, count, more);
  if (rows.length > first) figure.prepend(tools);

  function show() {
    const wanted = search.value.toLowerCase();
    const found = rows.filter((row) => row.textContent.toLowerCase().includes(wanted));
    body.replaceChildren(...found.slice(0, limit));
    for (const row of body.rows) row.hidden = false;
    count.textContent = `${body.rows.length} of ${found.length.toLocaleString("en")} rows`;
    more.hidden = found.length <= limit;
  }

  const collator = new Intl.Collator("en", { numeric: true });
  function sortBy(heading) {
    const numeric = heading.classList.contains("number");
    const rising = heading.ariaSort ? heading.ariaSort === "descending" : !numeric;
    const cell = (row) => row.cells[heading.cellIndex];
    const gap = (row) => numeric && cell(row).dataset.value === undefined;
    const order = numeric
      ? (a, b) => cell(a).dataset.value - cell(b).dataset.value
      : (a, b) => collator.compare(cell(a).textContent, cell(b).textContent);
    rows.sort((a, b) => gap(a) - gap(b) || (rising ? order(a, b) : order(b, a)));
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = rising ? "ascending" : "descending";
    show();
  }

  for (const heading of figure.querySelectorAll("th")) {
    heading.replaceChildren(element("button", { textContent: heading.textContent, onclick: () => sortBy(heading) }));
  }
  search.oninput = show;
  more.onclick = () => {
    limit *= 5;
    show();
  };
  show();
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

addEventListener("click", ({ target }) => target.dataset?.choose && choose(target, target.dataset.choose));
addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll("article details:not([open])");
  closed.forEach((details) => (details.open = true));
  addEventListener("afterprint", () => closed.forEach((details) => (details.open = false)), { once: true });
});
enliven(document);
