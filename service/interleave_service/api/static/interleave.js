/* Reports clicks on interleaved results, with the position that the user saw, and keeps them until they are stored.
 *
 *   <script src="/YOUR_COPY/interleave.js" data-service="https://SERVICE" data-key="BROWSER_KEY"></script>
 *   <ol data-interleave-experiment="search" data-interleave-impression="..." data-interleave-offset="0">
 *     <li data-interleave-item="42">...</li>
 *   </ol>
 *
 * A list with data-interleave-seen="URL" also posts to that address of the site, once it comes into view.
 */
(() => {
  "use strict";

  const LIST = "[data-interleave-impression]";
  const ITEM = "[data-interleave-item]";
  const DEFERRED = "[data-interleave-seen]";
  const { src, dataset } = document.currentScript;
  const service = (dataset.service || new URL(".", src || location.href).href).replace(/\/$/, "");
  const query = dataset.key ? `?key=${encodeURIComponent(dataset.key)}` : "";

  const MOST_CLICKS = 100;
  const MOST_AGE = 24 * 3600 * 1000;
  const [FIRST_PAUSE, LONGEST_PAUSE, TIMEOUT] = [1000, 30000, 15000];
  const REFUSED = [400, 404, 409, 413, 422];

  // Undelivered clicks and posts to the site, each under its own key so that tabs cannot overwrite each other's.
  const prefix = `interleave ${service} `;
  const inMemory = new Map(); // where storage is denied or full
  const sending = new Set();
  let pause = FIRST_PAUSE;
  let timer;

  function attempt(step) {
    try {
      return step();
    } catch {
      return undefined;
    }
  }

  function keep(key, click) {
    try {
      localStorage.setItem(key, JSON.stringify(click));
    } catch {
      inMemory.set(key, click);
    }
  }

  function forget(key) {
    inMemory.delete(key);
    attempt(() => localStorage.removeItem(key));
  }

  // Oldest first. What is past the bounds is forgotten.
  function waiting() {
    const clicks = new Map(inMemory);
    for (const key of attempt(() => Object.keys(localStorage)) || []) {
      if (key.startsWith(prefix)) clicks.set(key, attempt(() => JSON.parse(localStorage.getItem(key))));
    }
    const fresh = [...clicks].filter(([, click]) => Math.abs(Date.now() - click?.at) < MOST_AGE);
    const kept = new Map(fresh.sort(([, a], [, b]) => a.at - b.at).slice(-MOST_CLICKS));
    for (const key of clicks.keys()) if (!kept.has(key)) forget(key);
    return kept;
  }

  function post(url, body) {
    if (!("keepalive" in Request.prototype)) navigator.sendBeacon?.(url, body);
    return fetch(url, { method: "POST", body, keepalive: true, signal: AbortSignal.timeout?.(TIMEOUT) });
  }

  async function postClick({ experiment, impression, item, position, at }) {
    const url = `${service}/v1/experiments/${encodeURIComponent(experiment)}/events${query}`;
    // An age and no time, as a browser's clock may be wrong. A text body needs no CORS preflight.
    const age = Math.max(0, Date.now() - at) / 1000;
    const response = await post(url, JSON.stringify({ events: [{ impression, item, position, age }] }));
    const answer = await response.json(); // a proxy's own page is not the service's answer
    return response.ok ? "accepted" in answer : REFUSED.includes(response.status) && "detail" in answer;
  }

  async function postToSite({ seen }) {
    const response = await post(seen);
    return response.ok || REFUSED.includes(response.status);
  }

  // Whether it is done with. A repeat is harmless: the service counts an impression, and a click on its item, once.
  async function send(key, message) {
    sending.add(key);
    try {
      const done = await (message.seen ? postToSite : postClick)(message);
      if (done) forget(key);
      return done;
    } catch {
      return false;
    } finally {
      sending.delete(key);
    }
  }

  async function sendWaiting() {
    const down = new Set(); // a site that is down must not hold back the clicks for the service
    for (const [key, message] of waiting()) {
      const to = message.seen ? "site" : "service";
      if (!down.has(to) && !sending.has(key) && !(await send(key, message))) down.add(to);
    }
    pause = down.size ? Math.min(pause * 2, LONGEST_PAUSE) : FIRST_PAUSE;
    if (down.size) tryLater();
  }

  function tryLater() {
    clearTimeout(timer);
    timer = setTimeout(sendWaiting, pause * (0.5 + Math.random() / 2));
  }

  function deliver(name, message) {
    const key = prefix + JSON.stringify(name);
    const first = waiting().get(key) || { ...message, at: Date.now() };
    keep(key, first); // before it is sent, as the page may be gone when the answer comes
    waiting(); // applies the bounds
    send(key, first).then((done) => done || tryLater());
  }

  function click(experiment, impression, item, position) {
    if (!experiment || !impression) return;
    deliver([experiment, impression, String(item)], { experiment, impression, item: String(item), position });
  }

  function notify(address) {
    const seen = new URL(address, document.baseURI).href;
    deliver([seen], { seen });
  }

  const sighted = new Set();

  function sight(list) {
    const address = list.dataset.interleaveSeen;
    if (!address || sighted.has(address)) return;
    sighted.add(address);
    notify(address);
  }

  // The list's first pixel decides, before its items can have any effect. A rule about them, such as a time in view,
  // would keep more pages on which the coins put one ranker first.
  const inView = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      if (!isIntersecting || document.hidden) continue;
      inView.unobserve(target);
      sight(target);
    }
  });

  // Observing anew gives a list's present state, which a hidden tab has passed over.
  function watch(root) {
    for (const list of [root, ...(root.querySelectorAll?.(DEFERRED) || [])]) {
      if (!list.matches?.(DEFERRED)) continue;
      inView.unobserve(list);
      inView.observe(list);
    }
  }

  function onChanges(changes) {
    for (const change of changes) (change.attributeName ? [change.target] : change.addedNodes).forEach(watch);
  }

  const CLIPPED_AWAY = /^(inset\((50|100)%|circle\(0(px|%)?[ )]|rect\((0|1)px(,? (0|1)px){3}\))/;
  const PICTURES = "svg, video, canvas, object, select";
  const FAR_AWAY = 5000; // pixels; nearer than that, an item may be a slide that a carousel has moved

  const hasArea = (box) => box.width > 1 && box.height > 1;
  const upTo = (node, reached) => (reached(node) ? [] : [node, ...upTo(node.parentElement, reached)]);

  function contentBox(node) {
    const range = new Range();
    range.selectNodeContents(node);
    return range.getBoundingClientRect();
  }

  // Floats and `display: contents` leave an element no area of its own.
  function boxOf(element) {
    const box = element.getBoundingClientRect();
    return hasArea(box) ? box : contentBox(element);
  }

  // Off the page, and not where scrolling its parent would bring it back.
  function isParked(element, style) {
    const [box, parent, page] = [boxOf(element), element.parentElement, document.documentElement];
    const offPage = box.right + scrollX <= 0 || box.bottom + scrollY <= 0 || box.left + scrollX >= page.scrollWidth;
    if (!offPage) return false;
    const around = boxOf(parent);
    const slack = ["absolute", "fixed"].includes(style.position) ? 0 : FAR_AWAY;
    const across = Math.max(around.left - box.right, box.left - around.right);
    const along = Math.max(around.top - box.bottom, box.top - around.bottom);
    return (
      across >= parent.scrollWidth - parent.clientWidth + slack ||
      along >= parent.scrollHeight - parent.clientHeight + slack
    );
  }

  // Whether it hides all that it holds. What is only scrolled out of view is not hidden.
  function conceals(element) {
    const style = getComputedStyle(element);
    if (style.display === "contents") return false;
    return (
      style.display === "none" ||
      element.checkVisibility?.() === false || // as in a closed <details>
      style.opacity === "0" ||
      style.filter.includes("opacity(0)") ||
      CLIPPED_AWAY.test(style.clipPath) ||
      CLIPPED_AWAY.test(style.clip) ||
      (style.overflow !== "visible" && !hasArea(element.getBoundingClientRect())) ||
      style.contentVisibility === "hidden" ||
      isParked(element, style)
    );
  }

  function showsAnything(element) {
    if (conceals(element)) return false;
    const style = getComputedStyle(element);
    const drawn = !element.children.length || element.matches(PICTURES) || style.backgroundImage !== "none";
    const texts = [...element.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
    const boxes = [...(drawn ? [element.getBoundingClientRect()] : []), ...texts.map(contentBox)];
    return (style.visibility === "visible" && boxes.some(hasArea)) || [...element.children].some(showsAnything);
  }

  // The markup's order stands where it reads row by row, as in masonry, or column by column. Otherwise rows count.
  function inReadingOrder(tiles, { direction, writingMode }) {
    const forward = (writingMode === "horizontal-tb" ? direction === "rtl" : writingMode.endsWith("rl")) ? -1 : 1;
    const ahead = (a, b) => (forward * (b.left + b.right - a.left - a.right)) / 2;
    const inRow = (a, b) => Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > Math.min(a.height, b.height) / 2;
    const inColumn = (a, b) => Math.abs(ahead(a, b)) < Math.max(a.width, b.width) / 2;
    const byRows = (a, b) => b.top > a.top + 1 || (inRow(a, b) && ahead(a, b) >= 0);
    const byColumns = (a, b) => (inColumn(a, b) ? b.top > a.top : ahead(a, b) > 0);
    const reads = (follows) => tiles.slice(1).every(({ box }, before) => follows(tiles[before].box, box));
    if (reads(byRows) || reads(byColumns)) return tiles;
    return [...tiles].sort(({ box: a }, { box: b }) => (inRow(a, b) ? -ahead(a, b) : a.top - b.top));
  }

  // Counted on the screen as it is now, so that the report can tell when a page was changed after mixing.
  function position(element) {
    const item = element.closest(ITEM);
    const list = item.closest(LIST);
    const idOf = (each) => each.dataset.interleaveItem;
    const items = [...list.querySelectorAll(ITEM)].filter((other) => other.closest(LIST) === list);
    const held = new Map(); // the ids within each element of the list
    for (const other of items) {
      for (const node of upTo(other, (node) => node === list)) {
        held.set(node, (held.get(node) || new Set()).add(idOf(other)));
      }
    }
    const tiles = new Map();
    for (const other of items) {
      const apart = upTo(other, (node) => node.contains(item)); // what holds the item too is evidently in sight
      const seen = idOf(other) === idOf(item) ? other === item : !apart.some(conceals) && showsAnything(other);
      if (!seen || tiles.has(idOf(other))) continue;
      // A marked link may sit anywhere in its card. The card is all around it that holds no other item.
      const card = upTo(other, (node) => node === list || held.get(node).size > 1).pop() || other;
      tiles.set(idOf(other), { id: idOf(other), box: boxOf(card) });
    }
    const order = inReadingOrder([...tiles.values()], getComputedStyle(list));
    return (Number(list.dataset.interleaveOffset) || 0) + order.findIndex(({ id }) => id === idOf(item)) + 1;
  }

  function onClick(event) {
    if (event.type === "auxclick" && event.button !== 1) return;
    const item = event.target.closest?.(`${ITEM}, [data-interleave-ignore]`);
    const list = item?.closest(LIST);
    if (!list || item === list || !item.matches(ITEM)) return;
    sight(list); // a screen reader can activate an item that never came into view
    const { interleaveExperiment, interleaveImpression } = list.dataset;
    click(interleaveExperiment, interleaveImpression, item.dataset.interleaveItem, position(item));
  }

  // In the capture phase, so that the page's own handlers cannot hide a click.
  for (const type of ["click", "auxclick"]) window.addEventListener(type, onClick, true);
  window.addEventListener("online", sendWaiting);
  document.addEventListener("visibilitychange", () => watch(document));
  const changes = { subtree: true, childList: true, attributeFilter: ["data-interleave-seen"] };
  new MutationObserver(onChanges).observe(document, changes);
  watch(document);
  window.interleave = { click, position, notify };
  sendWaiting();
})();
