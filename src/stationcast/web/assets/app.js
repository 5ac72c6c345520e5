
// The app. It is served after the report's script, whose `element` and `replaceContent` it uses.

const $ = (id) => document.getElementById(id);
const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));
const state = { info: null, dataset: null, job: null, reads: 0 };
const DOWNLOADS = {
  "report.html": "Download the report",
  "forecast.csv": "Outlook table (CSV)",
  "hindcasts.csv": "Hindcasts (CSV)",
  "scores.csv": "Scores (CSV)",
};

/** Calls the API. A refusal is thrown as an error with the server's `option` and `choices`. */
async function call(path, { json, ...options } = {}) {
  if (json) options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(json) };
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("The server does not answer. Is stationcast serve still running?");
  });
  const body = await (response.headers.get("Content-Type")?.includes("json") ? response.json() : response.text());
  if (response.ok) return body;
  throw Object.assign(new Error(body.detail ?? body), { status: response.status, option: body.option, choices: body.choices });
}

function tell(id, message) {
  $(id).textContent = message ?? "";
  $(id).hidden = !message;
}

// Reading

async function upload(files) {
  const body = new FormData();
  for (const file of files) body.append("files", file);
  const size = [...files].reduce((sum, file) => sum + file.size, 0);
  if (size > state.info.largest_upload) {
    return tell("question", `This is more than the ${state.info.largest_upload / 1e6} MB that the server takes. Zip it, or send fewer files.`);
  }
  $("reading").hidden = false;
  try {
    await use(await call("datasets", { method: "POST", body }));
  } catch (error) {
    $("reading").hidden = true;
    tell("question", error.message);
  }
}

function use(dataset) {
  state.dataset = dataset;
  $("file-name").textContent = dataset.name;
  $("how").reset();
  $("result").hidden = true;
  $("reading-options").hidden = false;
  return read();
}

function readingOptions() {
  const value = ({ value, dataset }) => ("list" in dataset ? value.split(";").map((part) => part.trim()) : value);
  return Object.fromEntries([...$("how").elements].filter((field) => field.value).map((field) => [field.name, value(field)]));
}

async function read() {
  const mine = ++state.reads;
  tell("question");
  tell("failure");
  $("reading").hidden = false;
  $("ask").hidden = true;
  $("contents").replaceChildren();
  const answer = await call(`datasets/${state.dataset.id}/read`, { json: readingOptions() }).catch((error) => error);
  if (mine !== state.reads) return;
  $("reading").hidden = true;
  if (answer instanceof Error) askAbout(answer);
  else showContents(answer);
}

/** Shows why the file was not read, with a button for each way to settle it. */
function askAbout({ message, option, choices = [] }) {
  // The buttons take the place of the sentences that name the command's options.
  const [finding, ...rest] = message.split(/(?<=[.?]) (?=[A-Z])/);
  tell("question", [finding, ...rest.filter((sentence) => !(choices.length && sentence.includes(" --")))].join(" "));
  const field = option && $("how").elements[option];
  const buttons = choices.map((choice) =>
    element("button", {
      className: "plain",
      textContent: [...(field.options ?? [])].find(({ value }) => value === choice)?.text ?? choice,
      onclick() {
        field.value = "list" in field.dataset && field.value ? `${field.value}; ${choice}` : choice;
        read();
      },
    }),
  );
  if (buttons.length) return $("question").append(element("p", { className: "actions" }, ...buttons));
  $("reading-options").open = true;
  field?.focus();
}

function showContents({ notes, series }) {
  const day = (date) => ($("how").elements.freq.value === "daily" ? date : date.slice(0, 7));
  const figure = (value) => Math.abs(value) < 0.1 ? String(Number(value.toPrecision(2))) : value.toFixed(1);
  const row = (tag, cells) => element("tr", {}, ...cells.map((text, at) => element(tag, { className: at > 3 ? "number" : "" }, String(text))));
  const rows = series
    .slice(0, 8)
    .map((one) => row("td", [one.station, one.title, day(one.first), day(one.last), one.missing, figure(one.lowest), figure(one.highest)]));
  const heading = row("th", ["Station", "Variable", "From", "To", "Missing", "Lowest", "Highest"]);
  const said = notes.length > 12 ? [...notes.slice(0, 10), `… and ${notes.length - 11} more notes, which the report lists.`, notes.at(-1)] : notes;
  $("contents").replaceChildren(
    element("ul", {}, ...said.map((note) => element("li", {}, note))),
    element("div", { className: "scrolls" }, element("table", {}, heading, ...rows)),
    element("p", { className: "note" }, series.length > rows.length ? `The first ${rows.length} of ${series.length} series.` : ""),
  );
  const variables = new Map(series.map((one) => [one.variable, one.title]));
  ticks("stations", "Stations", new Map(series.map((one) => [one.station, one.station])));
  ticks("variables", "Variables", variables);
  $("thresholds").replaceChildren(
    ...[...variables].map(([variable, title]) =>
      element("label", {}, `${title}: chance of more than`, element("input", { type: "number", step: "any", variable })),
    ),
  );
  $("ask").hidden = false;
}

function ticks(id, title, names, ticked = () => true) {
  const boxes = [...names.keys()].map((value) => element("input", { type: "checkbox", value, checked: ticked(value) }));
  const set = (text, checked) =>
    element("button", { type: "button", className: "link", onclick: () => boxes.forEach((box) => (box.checked = checked)) }, text);
  $(id).replaceChildren(
    element("legend", {}, title, ...(boxes.length > 3 ? [set("all", true), set("none", false)] : [])),
    element("div", { className: "ticks" }, ...boxes.map((box) => element("label", {}, box, element("bdi", {}, names.get(box.value))))),
  );
  $(id).hidden = boxes.length < 2;
}

// Jobs

/** The ticked values of a list, or null for all of them. */
function ticked(id) {
  const values = [...$(id).querySelectorAll(":checked")].map((box) => box.value);
  if (!values.length) throw new Error(`Tick at least one of the ${id}.`);
  return id === "models" || $(id).querySelector("input:not(:checked)") ? values : null;
}

function jobRequest(kind) {
  const { product, model, horizon, normals } = $("ask").elements;
  const variables = ticked("variables");
  const days = product.value === "days";
  const limits = [...$("thresholds").querySelectorAll("input")].filter(
    ({ value, variable }) => value && !product.value.startsWith("spi") && (variables?.includes(variable) ?? true),
  );
  return {
    dataset: state.dataset.id,
    kind,
    reading: { ...readingOptions(), variables, freq: days ? "daily" : "monthly" },
    stations: ticked("stations"),
    models: kind === "forecast" ? [model.value] : ticked("models"),
    product: days ? "periods" : product.value,
    horizon: horizon.value || null,
    normals: normals.value || null,
    thresholds: Object.fromEntries(limits.map(({ variable, value }) => [variable, value])),
  };
}

async function run(kind) {
  const buttons = $("ask").querySelectorAll("button[value]");
  buttons.forEach((button) => (button.disabled = true));
  tell("failure");
  $("result").hidden = true;
  try {
    let job = (state.job = await call("jobs", { json: jobRequest(kind) }));
    for (let wait = 80; ["queued", "running"].includes(job.state); wait = Math.min(wait * 1.3, 700)) {
      showProgress(job);
      await pause(wait);
      job = await call(`jobs/${job.id}`);
    }
    if (job.state === "done") await showResult(job);
    else tell("failure", job.error ?? "Cancelled.");
  } catch (error) {
    tell("failure", error.message);
  }
  $("running").hidden = true;
  buttons.forEach((button) => (button.disabled = false));
}

function showProgress({ state: stage, done, total }) {
  const bar = $("running").querySelector("progress");
  $("stage").textContent = stage === "queued" ? "Waiting for another job" : "Forecasting and checking on past years";
  if (total) bar.value = done / total;
  else bar.removeAttribute("value");
  $("running").hidden = false;
}

async function showResult({ id, files }) {
  const html = await call(`jobs/${id}/view`);
  const link = (name, at) => element("a", { className: at ? "plain" : "main", href: `api/jobs/${id}/files/${name}`, download: name }, DOWNLOADS[name]);
  $("downloads").replaceChildren(...files.filter((name) => name in DOWNLOADS).map(link));
  $("result").hidden = false;
  replaceContent($("view"), html);
  $("result").scrollIntoView();
}

// The store

async function followStore() {
  const menu = $("live-station");
  for (let shown; ; await pause(1500)) {
    if ($("live").hidden || document.hidden) continue;
    try {
      const names = (await call("status")).stations.map(({ station }) => station);
      if (names.length !== menu.length) {
        const chosen = menu.value;
        menu.replaceChildren(...names.map((name) => new Option(name, name, false, name === chosen)));
        $("live-menu").hidden = names.length < 2;
      }
      const html = await call(`live?${new URLSearchParams({ station: menu.value })}`);
      if (html !== shown) replaceContent($("live-view"), (shown = html));
      tell("offline");
    } catch (error) {
      tell("offline", `${error.message} What is shown may be out of date.`);
    }
  }
}

// Starting

function showTab() {
  const live = state.info.store && location.hash !== "#outlook";
  $("live").hidden = !live;
  $("outlook").hidden = live;
  if (!live && !state.dataset && state.info.dataset) use(state.info.dataset);
}

async function begin(headers) {
  try {
    state.info = await call("info", { headers });
  } catch (error) {
    $("sign-in").hidden = error.status !== 401;
    return tell("offline", error.status !== 401 ? error.message : headers && "That is not the token.");
  }
  tell("offline");
  $("sign-in").hidden = true;
  $("to-live").hidden = !state.info.store;
  const { models } = state.info;
  const menu = $("ask").elements.model;
  menu.replaceChildren(...models.map(({ name }) => new Option(name)));
  menu.onchange = () => ($("model-summary").textContent = `${models[menu.selectedIndex].summary}.`);
  menu.onchange();
  ticks("models", "Up to eight", new Map(models.map(({ name }) => [name, name])), (name) => ["auto", "trend", "persistence"].includes(name));
  addEventListener("hashchange", showTab);
  showTab();
  if (state.info.store) followStore();
}

addEventListener("submit", (event) => event.preventDefault());
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  if (event.dataTransfer.files.length && !$("outlook").hidden) upload(event.dataTransfer.files);
});
$("files").onchange = async ({ target }) => {
  if (target.files.length) await upload(target.files);
  target.value = ""; // so that the same file, once mended, can be chosen again
};
$("example").onclick = () => use({ id: "example", name: "The example: Clemson, South Carolina" });
$("how").onchange = read;
$("ask").onsubmit = ({ submitter }) => run(submitter.value);
$("cancel").onclick = () => call(`jobs/${state.job.id}`, { method: "DELETE" }).catch((error) => tell("failure", error.message));
$("sign-in").onsubmit = ({ target }) => begin({ Authorization: `Bearer ${encodeURI(target.token.value.trim())}` });
begin();
