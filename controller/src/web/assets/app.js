// Keeps a page live. The server renders all markup; this only merges it in, and writes agents' output as text.
"use strict";

const RECONNECT_MS = 1000;
const SETTLE_MS = 400;
const MOST_OUTPUT_PIECES = 1500;
const LONGEST_OUTPUT_PIECE = 50000;
/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];
const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";

/** @param {ParentNode} page */
function tellTimes(page) {
    for (const time of page.querySelectorAll("time")) {
        const then = new Date(time.dateTime);
        const seconds = (then.getTime() - Date.now()) / 1000;
        const [unit, length] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [null, 1];
        time.textContent = unit ? relative.format(Math.trunc(seconds / length), unit) : "now";
        time.title = then.toLocaleString();
    }
}

/**
 * Makes `shown` like `wanted` by changing as little as it can, so that focus, scrolling and typed text stay.
 * @param {Element} shown
 * @param {Element} wanted
 */
function merge(shown, wanted) {
    for (const name of shown.getAttributeNames()) if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
    for (const { name, value } of wanted.attributes) if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
    if (shown.hasAttribute("data-keep")) return;
    const idOf = (/** @type {Node} */ node) => (node instanceof Element ? node.id : "");
    const staying = new Set([...wanted.children].map(idOf));
    const byId = new Map([...shown.children].filter(idOf).map((child) => [child.id, child]));
    for (const [id, child] of byId) if (!staying.has(id)) child.remove();
    let cursor = shown.firstChild;
    for (const node of Array.from(wanted.childNodes)) {
        const candidate = idOf(node) ? byId.get(idOf(node)) : cursor && !idOf(cursor) ? cursor : undefined;
        const match = candidate?.nodeName === node.nodeName ? candidate : undefined;
        if (match instanceof Element && node instanceof Element) merge(match, node);
        else if (match && match.nodeValue !== node.nodeValue) match.nodeValue = node.nodeValue;
        if (match && match === cursor) cursor = cursor.nextSibling;
        else shown.insertBefore(match ?? node, cursor);
    }
    while (cursor) {
        const extra = cursor;
        cursor = cursor.nextSibling;
        extra.remove();
    }
}

// A row that slides under the pointer must not take a click that was meant for another.
const pointer = { x: -1, y: -1, form: /** @type {Element | null | undefined} */ (null), movedUnderAt: -Infinity };

function notePointedAt() {
    const form = document.elementFromPoint(pointer.x, pointer.y)?.closest("form[data-post]");
    if (form && form !== pointer.form) pointer.movedUnderAt = performance.now();
    pointer.form = form;
}

document.addEventListener("pointermove", ({ clientX, clientY, target }) => {
    const form = target instanceof Element ? target.closest("form[data-post]") : null;
    if (form !== pointer.form) pointer.movedUnderAt = -Infinity;
    Object.assign(pointer, { x: clientX, y: clientY, form });
});

document.addEventListener("click", (event) => {
    const form = event.target instanceof Element && event.target.closest("form[data-post] button")?.closest("form");
    const hasJustMoved = form === pointer.form && performance.now() - pointer.movedUnderAt < SETTLE_MS;
    if (!form || event.detail === 0 || (event.detail === 1 && !hasJustMoved)) return;
    event.preventDefault();
    if (event.detail === 1) toast("The page moved under the pointer, so nothing was done", true);
});

let stale = false;
let refreshing = false;

async function refresh() {
    stale = true;
    if (refreshing) return;
    refreshing = true;
    while (stale) {
        stale = false;
        // While the server is away the status says so, and its return brings a new refresh.
        const text = await fetch(location.href).then((answer) => answer.text(), () => "");
        const page = new DOMParser().parseFromString(text, "text/html");
        if (page.getElementById("main")) {
            const focused = document.activeElement;
            tellTimes(page);
            merge(document.body, page.body);
            document.title = page.title;
            if (focused instanceof HTMLElement && focused !== document.activeElement) {
                (focused.isConnected ? focused : document.getElementById("main"))?.focus({ preventScroll: true });
            }
            notePointedAt();
            followOutput();
        }
        await new Promise((resume) => setTimeout(resume, Number(document.body.dataset.pace)));
    }
    refreshing = false;
}

/** @type {EventSource | undefined} */
let changes;

/** @param {string} state */
function showConnection(state) {
    const status = document.getElementById("connection");
    if (status) status.textContent = status.dataset.state = state;
}

// A browser has only six connections to a server, so a hidden tab lets go of its own.
function connect() {
    changes?.close();
    followOutput();
    if (document.hidden) return;
    const source = new EventSource("/api/v1/events");
    changes = source;
    source.addEventListener("open", () => showConnection("Live"));
    source.addEventListener("error", () => {
        showConnection("Reconnecting");
        if (source.readyState === EventSource.CLOSED) setTimeout(connect, RECONNECT_MS);
    });
    for (const kind of ["resync", "federation", "team", "removed"]) {
        source.addEventListener(kind, (event) => {
            const [own, changed] = [document.body.dataset.team, JSON.parse(event.data).name];
            if (!own || !changed || own === changed) refresh();
        });
    }
}

/**
 * How an event of a run is shown: its class and its text.
 * @param {Record<string, any>} event
 * @returns {[string, string] | undefined}
 */
function describe(event) {
    switch (event.type) {
        case "message_delta": return ["said", event.text];
        case "reasoning_delta": return ["thought", event.text];
        case "output": return ["plain", event.text];
        case "tool_call": return ["call", `${event.name} ${JSON.stringify(event.arguments ?? "").slice(0, 300)}`];
        case "tool_result": return [event.is_error ? "error" : "result", event.text.slice(0, 300)];
        case "error": return ["error", event.message];
        case "notice": return ["notice", event.message];
        case "end": return ["notice", `The run has ended: ${event.outcome}. ${event.detail ?? ""}`];
        default: return undefined;
    }
}

/**
 * @param {HTMLElement} pane
 * @param {[string, string]} piece
 */
function append(pane, [kind, text]) {
    const atEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 40;
    const span = document.createElement("span");
    span.className = kind;
    // Terminal colours mean nothing here.
    span.textContent = text.slice(-LONGEST_OUTPUT_PIECE).replace(/\p{Cc}\[[\d;?]+[A-Za-z]/gu, "");
    pane.append(span);
    if (pane.childElementCount > MOST_OUTPUT_PIECES) pane.firstElementChild?.remove();
    if (atEnd) pane.scrollTop = pane.scrollHeight;
}

/** @type {{ address: string, source: EventSource } | undefined} */
let output;

function followOutput() {
    const pane = document.getElementById("output");
    const address = document.hidden ? undefined : pane?.dataset.stream;
    if (address === output?.address) return;
    output?.source.close();
    output = undefined;
    if (!pane || !address) return;
    const source = new EventSource(address);
    output = { address, source };
    source.addEventListener("open", () => pane.replaceChildren());
    source.addEventListener("failure", ({ data }) => append(pane, ["error", JSON.parse(data).error.message]));
    source.addEventListener("message", ({ data }) => {
        const event = JSON.parse(data);
        const piece = describe(event);
        if (piece) append(pane, piece);
        if (event.type === "end") source.close();
    });
}

/**
 * @param {string} text
 * @param {boolean} failed
 */
function toast(text, failed) {
    const note = document.createElement("p");
    note.textContent = text;
    note.dataset.tone = failed ? "failed" : "healthy";
    note.addEventListener("click", () => note.remove());
    document.getElementById("toasts")?.append(note);
    setTimeout(() => note.remove(), failed ? 15000 : 3000);
}

/** @type {WeakSet<HTMLFormElement>} */
const sending = new WeakSet();

/** @param {HTMLFormElement} form */
async function send(form) {
    const { post = "", body = "{}", subject, confirm: question } = form.dataset;
    if (sending.has(form) || (question && !confirm(question))) return;
    const label = `${form.querySelector("button")?.textContent} (${subject})`;
    const fields = { ...JSON.parse(body), ...Object.fromEntries(new FormData(form)) };
    const { opens, leaves } = form.dataset;
    sending.add(form);
    form.ariaBusy = "true";
    try {
        const answer = await fetch(post, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(fields) });
        const result = await answer.json();
        const { error, actions, steps, triggers } = result;
        const next = leaves ?? (opens && `${opens}/${encodeURIComponent(result.name ?? result.id)}`);
        if (!error && next && next !== location.pathname) return location.assign(next);
        for (const { target, outcome, reason } of triggers ?? []) if (reason) toast(`${target}: ${outcome}, since ${reason}`, outcome === "blocked");
        const failed = (steps ?? actions)?.find((/** @type {{ outcome: string }} */ step) => step.outcome === "failed");
        const trouble = error ? [error.message, error.hint].filter(Boolean).join("; ") : failed?.detail;
        toast(`${label}: ${trouble ?? "done"}`, Boolean(trouble));
        if (!trouble) form.reset();
    } catch {
        toast(`${label}: the supervisor did not answer`, true);
    }
    sending.delete(form);
    form.ariaBusy = null;
    refresh();
}

/** @param {HTMLFormElement} form */
function applyFilters(form) {
    const given = [...new FormData(form)].filter(([, value]) => value).map(([name, value]) => [name, String(value)]);
    history.replaceState(null, "", given.length ? `/?${new URLSearchParams(given)}` : "/");
    refresh();
}

document.addEventListener("submit", (event) => {
    if (!(event.target instanceof HTMLFormElement)) return;
    event.preventDefault();
    if (event.target.id === "filters") applyFilters(event.target);
    else send(event.target);
});

document.addEventListener("input", ({ target }) => {
    const form = target instanceof Element && target.closest("#filters");
    if (form instanceof HTMLFormElement) applyFilters(form);
});

document.addEventListener("keydown", (event) => {
    const { target } = event;
    const search = document.querySelector("#filters input");
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && target instanceof HTMLTextAreaElement) {
        target.form?.requestSubmit();
    } else if (event.key === "/" && search instanceof HTMLElement && !(target instanceof Element && target.matches("input, textarea"))) {
        event.preventDefault();
        search.focus();
    }
});

document.addEventListener("visibilitychange", connect);

document.addEventListener("DOMContentLoaded", () => {
    // The token is in a cookie by now, and must not be in a link that someone copies.
    const address = new URL(location.href);
    address.searchParams.delete("token");
    history.replaceState(null, "", address);
    document.getElementById("theme")?.addEventListener("click", () => {
        const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
        localStorage.setItem("theme", (root.dataset.theme = dark ? "light" : "dark"));
    });
    tellTimes(document);
    setInterval(() => tellTimes(document), 1000);
    connect();
});
