// docs/reference/hashing.md in JavaScript. Prints the vectors in the given file with every expected value worked out again.
import { readFileSync } from "node:fs";

// Node's crypto has no keyed or short BLAKE2b, so this follows RFC 7693.
const IV = [
  0x6a09e667f3bcc908n, 0xbb67ae8584caa73bn, 0x3c6ef372fe94f82bn, 0xa54ff53a5f1d36f1n,
  0x510e527fade682d1n, 0x9b05688c2b3e6c1fn, 0x1f83d9abfb41bd6bn, 0x5be0cd19137e2179n,
];
const SIGMA = [
  "0123456789abcdef", "ea489fd61c02b753", "b8c052fdae367194", "7931dcbe265a40f8", "905724afe1bc683d",
  "2c6a0b834d75fe19", "c51fed4a0763928b", "db7ec13950f4862a", "6fe9b308c2d714a5", "a2847615fb9e3cd0",
];
const LANES = ["048c", "159d", "26ae", "37bf", "05af", "16bc", "278d", "349e"];
const digits = (text) => [...text].map((digit) => parseInt(digit, 16));
const word = (x) => BigInt.asUintN(64, x);
const rotate = (x, n) => word((x >> n) | (x << (64n - n)));

function blake2b(message, size = 64, key = Buffer.alloc(0)) {
  const data = key.length ? Buffer.concat([Buffer.concat([key], 128), message]) : message;
  let state = [IV[0] ^ BigInt(0x01010000 | (key.length << 8) | size), ...IV.slice(1)];
  for (let at = 0; at === 0 || at < data.length; at += 128) {
    const block = Buffer.alloc(128);
    data.copy(block, 0, at, at + 128);
    const v = [...state, ...IV];
    v[12] ^= BigInt(Math.min(at + 128, data.length));
    if (at + 128 >= data.length) v[14] = word(~v[14]);
    for (let round = 0; round < 12; round++) {
      const words = digits(SIGMA[round % 10]).map((index) => block.readBigUInt64LE(8 * index));
      for (const [a, b, c, d] of LANES.map(digits)) {
        for (const [first, second] of [[32n, 24n], [16n, 63n]]) {
          v[a] = word(v[a] + v[b] + words.shift());
          v[d] = rotate(v[d] ^ v[a], first);
          v[c] = word(v[c] + v[d]);
          v[b] = rotate(v[b] ^ v[c], second);
        }
      }
    }
    state = state.map((h, i) => h ^ v[i] ^ v[i + 8]);
  }
  const digest = Buffer.alloc(64);
  state.forEach((h, i) => digest.writeBigUInt64LE(h, 8 * i));
  return digest.subarray(0, size);
}

const fraction = (bytes) => Buffer.from(bytes).readUIntBE(0, 6) / 2 ** 48;
const point = (purpose, salt, unit) => fraction(blake2b(Buffer.from(`${purpose}:${salt}:${unit}`)));
const times = (n, make) => Array.from({ length: n }, (_, i) => make(i));

function enrolled({ salt, layer, reserved, traffic = 1 }, unit) {
  if (!layer) return point("traffic", salt, unit) < traffic;
  const x = point("layer", layer, unit);
  const at = reserved.findIndex(([start, end]) => start <= x && x < end);
  const before = reserved.slice(0, at).reduce((sum, [start, end]) => sum + (end - start), 0);
  return at >= 0 && before + x - reserved[at][0] < traffic;
}

function assign(experiment, unit, arm) {
  const { salt, rankers, design, arms = { mixed: 1 } } = experiment;
  if (experiment.assignment !== "host" && enrolled(experiment, unit)) {
    let x = point("arm", salt, unit) * Object.values(arms).reduce((a, b) => a + b);
    arm = rankers.find((ranker) => (x -= arms[ranker] ?? 0) < 0) ?? "mixed";
  }
  if (!arm) return null;
  if (arm !== "mixed") return [arm, rankers.indexOf(arm) || 1];
  return [arm, design === "challengers" ? 1 + Math.floor(point("challenger", salt, unit) * (rankers.length - 1)) : 1];
}

function coinsOf(text) {
  let block = Buffer.from(text);
  const unread = [];
  const byte = () => {
    if (!unread.length) unread.push(...(block = blake2b(block)));
    return unread.shift();
  };
  return { flip: () => byte() & 1, pick: (n) => Math.floor(n * fraction(times(6, byte))) };
}

// A draft is a list of slots: {item, team, rival}, where a team is a ranking's index or null.
const has = (draft, item) => draft.some((slot) => slot.item === item);
const best = (ranking, draft) => ranking.find((item) => !has(draft, item));
const plain = (item) => ({ item, team: null, rival: item });
const withRivals = (draft, other) => draft.map((slot, i) => ({ ...slot, rival: other[i].item }));
const bothLeft = (rankings, draft) => rankings.every((ranking) => best(ranking, draft) !== undefined);
const longestOf = (rankings) => rankings.reduce((a, b) => (b.length > a.length ? b : a));

function walk(rankings, order, draft = []) {
  for (let rank = 0; rank < longestOf(rankings).length; rank++) {
    for (const team of order) {
      const item = rankings[team][rank];
      if (item !== undefined && !has(draft, item)) draft.push({ item, team });
    }
  }
  return draft;
}

const METHODS = {
  team_draft(rankings, coins) {
    const draft = [];
    const round = (first) => {
      const slots = [];
      for (const team of [first, 1 - first]) {
        const item = best(rankings[team], [...draft, ...slots]);
        if (item !== undefined) slots.push({ item, team });
      }
      return slots;
    };
    while (bothLeft(rankings, draft)) {
      const first = coins.flip();
      const other = round(1 - first);
      draft.push(...round(first).map((slot, i) => ({ ...slot, rival: (other[i] ?? slot).item })));
    }
    return draft;
  },
  counterfactual(rankings, coins) {
    const team = coins.flip();
    return rankings[team].map((item, i) => ({ item, team, rival: rankings[1 - team][i] }));
  },
  balanced(rankings, coins) {
    const first = coins.flip();
    return withRivals(walk(rankings, [first, 1 - first]), walk(rankings, [1 - first, first]));
  },
  competitive_pairs(rankings, coins) {
    const draft = [];
    while (bothLeft(rankings, draft)) {
      const named = rankings.map((ranking) => best(ranking, draft));
      if (named[0] === named[1]) draft.push(plain(named[0]));
      else for (const team of coins.flip() ? [1, 0] : [0, 1]) draft.push({ item: named[team], team, rival: named[1 - team] });
    }
    return draft;
  },
};

function multileave(rankings, coins) {
  const draft = [];
  let waiting = [];
  for (let position = 1; position <= longestOf(rankings).length; position++) {
    if (!waiting.length) waiting = [...rankings.keys()].filter((team) => rankings[team].length);
    const [team] = waiting.splice(coins.pick(waiting.length), 1);
    if (position > rankings[team].length) draft.push(plain(best(rankings.find((ranking) => ranking.length >= position), draft)));
    else draft.push({ ...plain(best(rankings[team], draft)), team });
  }
  return draft;
}

function mix(given, method, coins, { length, offset = 0, exclude = [], pinned = {} }) {
  const excluded = exclude.map(String);
  const pins = Object.entries(pinned).map(([at, item]) => [Number(at), String(item)]).filter(([, item]) => !excluded.includes(item));
  excluded.push(...pins.map(([, item]) => item));
  let rankings = given.map((ranking) => [...new Set((ranking ?? []).map(String))].filter((item) => !excluded.includes(item)));
  const depth = length ? offset + length : longestOf(rankings).length + pins.length;
  rankings = rankings.map((ranking) => ranking.slice(0, depth));
  const slots = depth - pins.filter(([at]) => at <= depth).length;
  const full = rankings.filter((ranking) => ranking.length);
  const whole = method === "counterfactual" && !given.includes(null);
  const drafted = full.length < 2 && !whole ? [] : (rankings.length > 2 ? multileave : METHODS[method])(rankings, coins);
  const fair = Math.min(slots, drafted.length, rankings.map((ranking) => ranking.length).sort((a, b) => b - a)[1]);
  const filled = whole ? drafted : walk(rankings, [...rankings.keys()], drafted);
  const draft = filled.slice(0, slots).map((slot, i) => (i < fair ? slot : plain(slot.item)));
  for (let i = 0; i < fair && full.every((ranking) => ranking[i] === full[0][i]); i++) draft[i].team = null;
  for (const [at, item] of pins.sort(([a], [b]) => a - b)) draft.splice(at - 1, 0, plain(item));
  return draft.slice(offset, depth);
}

function page(experiment, request) {
  const { rankers, salt, design, method = "team_draft" } = experiment;
  const { unit, query = "", seed, offset = 0, rankings } = request;
  const [arm, challenger] = assign(experiment, unit, request.arm) ?? [];
  const counted = (text) => `${Buffer.byteLength(String(text))}:${text}`;
  const key = blake2b(Buffer.from(counted(unit) + counted(query) + seed), 12, Buffer.from(salt)).toString("hex");
  const pairs = rankers.flatMap((a, i) => rankers.slice(i + 1).map((b) => [a, b]));
  let names = design === "challengers" || design === "duels" ? [rankers[0], rankers[challenger ?? 1]] : rankers;
  if (design === "duels" && arm === "mixed") names = pairs[Math.floor(point("pair", salt, key) * pairs.length)];
  const shown = arm === "mixed" ? names : [arm && rankings[arm] ? arm : rankers[0]];
  const slots = mix(names.map((name) => (shown.includes(name) ? rankings[name] : null)), method, coinsOf(key), request);
  const failed = (arm === "mixed" ? names : [arm]).some((name) => rankings[name] === null);
  return {
    items: slots.map((slot) => slot.item),
    teams: slots.map((slot) => names[slot.team] ?? null),
    rivals: slots.map((slot) => slot.rival),
    impression: arm ? `${key}-${offset}` : null,
    reason: !arm ? "not_enrolled" : failed ? "ranker_failed" : arm === "mixed" ? arm : "plain_arm",
  };
}

const vectors = JSON.parse(readFileSync(process.argv[2], "utf8"));
for (const v of vectors.points) v.point = point(v.purpose, v.salt, v.unit);
for (const v of vectors.coins) {
  const [flipping, picking] = [coinsOf(v.seed), coinsOf(v.seed)];
  v.flips = times(130, flipping.flip).join("");
  v.picks = times(12, (i) => picking.pick(i + 1));
}
for (const v of vectors.assignments) v.assigned = v.units.map((unit) => assign(v.experiment, unit));
for (const v of vectors.pages) Object.assign(v, page(v.experiment, v.request));
console.log(JSON.stringify(vectors));
