// Keeps a page up to date, keeps what was typed, and uploads files. Everything else works without a script.

const REST_MS = 2000;
const DOUBLE_CLICK_MS = 1000;
const live = document.querySelector("#live input");
const connection = document.querySelector("#connection");
const touched = new Set(); // the forms that somebody has filled in

// For this tab only. A browser may deny storage, and then nothing outlasts the page.
function remembered(key) {
  try {
    return JSON.parse(sessionStorage.getItem(key));
  } catch {
    return null;
  }
}

function remember(key, value) {
  try {
    sessionStorage.setItem(key, JSON.stringify(value));
  } catch {}
}

// What was typed belongs to an entry of the history. A refused form and a sign-in hand it on to the next page.
// Replacing the state also makes Back ask for a refused form's page anew, rather than send the form again.
function keepDrafts() {
  const refused = document.querySelector("#refused"); // the service has filled that form in
  const handedOn = refused || remembered("signing in");
  const entry = history.state?.entry ?? ((handedOn && remembered("entry")) || `draft ${Math.random()}`);
  const claim = () => {
    history.replaceState({ entry }, "");
    remember("entry", entry);
  };
  claim();
  // A link within the page, such as the one to the form, adds an entry without a state.
  for (const type of ["pageshow", "hashchange"]) addEventListener(type, claim);
  remember("signing in", false);
  const drafts = remembered(entry) ?? {};
  const property = (field) => (field.type === "checkbox" ? "checked" : "value");
  const formId = (form) => form.getAttribute("id"); // a field named id hides the property
  for (const form of refused ? [] : document.forms) {
    for (const [name, value] of Object.entries(drafts[formId(form)] ?? {})) {
      const field = form.querySelector(`[name="${name}"]`);
      if (!field) continue;
      field[property(field)] = value;
      field.closest("details")?.setAttribute("open", "");
      touched.add(form);
      if (handedOn) form.scrollIntoView();
    }
  }
  document.addEventListener("input", ({ target: field }) => {
    const { form } = field;
    if (!form) return;
    touched.add(form);
    if (field.type === "file" || field.matches("[autocomplete=off], [autocomplete=off] *")) return;
    const draft = (drafts[formId(form)] ??= {});
    // With what the form expected to find, so that a change made meanwhile is still noticed.
    const expected = form.querySelectorAll(`[name=id], [name="was_${field.name}"]`);
    for (const each of [field, ...expected]) draft[each.name] = each[property(each)];
    remember(entry, drafts);
  });
}

// The second click of a double click may come after the next page, and meet whatever stands there.
function ignoreSecondClick(event) {
  if (!event.detail) return; // by keyboard
  const { screenX: x, screenY: y } = event;
  const last = remembered("click");
  if (last && Date.now() - last.time < DOUBLE_CLICK_MS && Math.hypot(x - last.x, y - last.y) < 5) {
    event.preventDefault();
  } else if (event.target.closest("form[method=post] button")) {
    remember("click", { x, y, time: Date.now() });
  }
}

// The forms that a live update must neither change nor take away.
function inUse() {
  const focused = document.activeElement.matches("input, select, textarea") && document.activeElement.form;
  return focused ? [...touched, focused] : [...touched];
}

// Changes only what differs, so that focus, selection and scrolling stay as they are.
function patch(old, fresh, held) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (held.includes(old) || old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || old.getAttribute(name) === fresh.getAttribute(name)) continue;
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
  const kind = (node) => `${node.nodeName}#${node.getAttribute?.("id") ?? ""}`;
  const holds = (node) => held.some((form) => node.contains(form));
  const removeUntil = (end) => {
    while (next !== end) {
      const node = next;
      next = node.nextSibling;
      if (holds(node)) passed.push(node);
      else node.remove();
    }
  };
  const passed = [];
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const same = (node) => kind(node) === kind(child);
    const named = !kind(child).endsWith("#");
    // Only a node with an id is worth looking for elsewhere.
    let match = next;
    while (match && !same(match)) match = named ? match.nextSibling : null;
    if (match) {
      removeUntil(match);
      next = match.nextSibling;
    } else if (named) {
      match = passed.find(same);
    }
    if (match) patch(match, child, held);
    else old.insertBefore(child, next);
  }
  removeUntil(null);
}

function tell(state) {
  if (connection) connection.textContent = state;
}

async function refresh() {
  try {
    const response = await fetch(location.href, { headers: { "x-refresh": "1" } });
    if (response.redirected) return askToSignIn(response.url);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    if (fresh.querySelector("#gone")) return showGone(fresh); // a proxy's own 404 may pass, and is tried again
    if (!response.ok) throw new Error(response.statusText);
    patch(document.querySelector("main"), fresh.querySelector("main"), inUse());
    tell("");
  } catch {
    tell("Out of date. Trying again…");
  }
}

// Whoever is typing is not sent away in mid-word.
function askToSignIn(address) {
  if (!inUse().length) return location.assign(address);
  if (connection.querySelector("a")) return;
  const link = Object.assign(document.createElement("a"), { href: address, textContent: "Sign in again" });
  connection.replaceChildren("Your sign-in has ended. ", link);
}

function showGone(fresh) {
  fresh.querySelector("#in-doubt").remove(); // this page has seen it
  document.title = fresh.title;
  document.querySelector("main").replaceWith(fresh.querySelector("main"));
  document.querySelector("h1").focus();
  tell("");
  live?.parentElement.remove();
}

async function keepUpToDate() {
  if (!live.isConnected) return;
  const start = performance.now();
  if (live.checked && !document.hidden) await refresh();
  // A slow report is asked for less often.
  setTimeout(keepUpToDate, Math.min(30_000, Math.max(REST_MS, 2 * (performance.now() - start))));
}

// Says how an upload went. The `wrong` field, if there is one, is marked and gets the focus.
function conclude(form, outcome, wrong) {
  const status = form.querySelector(".outcome");
  status.textContent = outcome;
  status.classList.toggle("fault", Boolean(wrong));
  for (const field of form.querySelectorAll("input")) field.ariaInvalid = field === wrong ? "true" : null;
  wrong?.focus();
}

async function upload(form) {
  const { file, grades, id } = form.elements;
  touched.add(form);
  if (!file.files.length) return conclude(form, "Choose a file first.", file);
  conclude(form, "Uploading…");
  const query = new URLSearchParams({ id: id.value, file: file.files[0].name });
  if (grades?.value.trim()) query.set("grades", grades.value.trim());
  const request = { method: "PUT", body: file.files[0] };
  const response = await fetch(`${form.dataset.upload}?${query}`, request).catch(() => null);
  if (response?.status === 401) {
    await refresh();
    return conclude(form, "Not uploaded: your sign-in has ended. Sign in again, at the top of the page.", file);
  }
  const answer = await response?.json().catch(() => null);
  if (!answer) {
    const cause = response?.status === 413 ? "a proxy refused a file this large" : "the service did not answer";
    return conclude(form, `Not uploaded: ${cause}.`, file);
  }
  if (!response.ok) {
    const cause = answer.detail.replace(/^grades: /, "").replace(/with --grades ('.*') \(.*/, "in the field above, as in $1");
    const named = cause.replace(/^the upload/, () => query.get("file"));
    return conclude(form, `Not uploaded: ${named}.`, cause === answer.detail ? file : grades);
  }
  const unrated = answer.unrated ? ` Rows without a grade: ${answer.unrated.toLocaleString("en")}.` : "";
  conclude(form, `Uploaded. ${form.dataset.entries}: ${answer.entries.toLocaleString("en")}.${unrated}`);
  file.value = "";
  await refresh();
}

document.addEventListener("submit", (event) => {
  if (!event.target.dataset.upload) return;
  event.preventDefault();
  upload(event.target);
});

document.addEventListener("click", ignoreSecondClick, true);
document.addEventListener("input", () => remember("click", null));
if (document.querySelector("#sign-in")) remember("signing in", Boolean(document.querySelector("#ended, .fault")));
else keepDrafts();

if (live) {
  live.parentElement.hidden = false;
  setTimeout(keepUpToDate, REST_MS);
}
