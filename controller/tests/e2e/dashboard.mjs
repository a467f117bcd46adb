// Drives the dashboard in Chromium. `dashboard.rs` prepares the federation, and runs this in its root.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const require = createRequire(import.meta.url);
const { chromium } = require("playwright-core");
const MARKUP = "<img src=x onerror=alert(1)><b>bold</b>";
const metasquad = (...words) => execFileSync("metasquad", words, { encoding: "utf8" });

async function serve(address) {
    const server = spawn("metasquad", ["serve", "--listen", address], { stdio: ["ignore", "pipe", "inherit"] });
    process.on("exit", () => server.kill());
    const [url] = await once(createInterface({ input: server.stdout }), "line");
    return [server, new URL(url)];
}

const [first, url] = await serve("0");
const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath, args: ["--disable-background-networking", "--disable-component-update"] });
const page = await browser.newPage({ colorScheme: "light" });
const mishaps = [];
let loads = 0;
page.on("load", () => loads++);
page.on("pageerror", (error) => mishaps.push(error.message));
page.on("dialog", (dialog) => (dialog.type() === "confirm" ? dialog.accept() : mishaps.push(dialog.message()) && dialog.dismiss()));
page.on("request", (request) => request.url().startsWith(url.origin) || mishaps.push(request.url()));
page.on("console", (message) => message.text().includes("Content Security Policy") && mishaps.push(message.text()));
const sees = (selector, text) => page.locator(selector, { hasText: text }).first().waitFor();
const setStatus = (status) => writeFileSync(".worktrees/payments/.squad/status.json", JSON.stringify(status));

console.log("A change appears without a reload, and markup is text");
await page.goto(url.href);
await sees("#connection", "Live");
assert.equal(page.url(), `${url.origin}/`);
setStatus({ state: "implementing", step: MARKUP });
await sees("#team-payments", "implementing");
assert.equal(await page.textContent("#team-payments .step"), MARKUP);

console.log("It reconnects to a new supervisor");
first.kill("SIGKILL");
await sees("#connection", "Reconnecting");
setStatus({ state: "testing", step: MARKUP });
await serve(url.host);
await sees("#team-payments", "testing");
assert.equal(loads, 1);

console.log("Searching by keyboard changes the address, and the address restores the search");
await page.keyboard.press("/");
await page.keyboard.type("paym");
await page.locator("#team-stuck").waitFor({ state: "detached" });
assert.equal(page.url(), `${url.origin}/?q=paym`);
await page.reload();
assert.deepEqual([await page.inputValue("[name=q]"), await page.locator("tbody tr").count()], ["paym", 1]);
await page.focus("#team-payments a");
await page.keyboard.press("Enter");
await sees("h1", "payments");

console.log("A directive is sent, and an update in between keeps what was typed");
await page.fill("#send textarea", "Use exponential");
writeFileSync(".worktrees/payments/.squad/signals/outbox/q.json", JSON.stringify({ id: "q", type: "question", body: MARKUP }));
await sees("#signals .signal", MARKUP);
await page.keyboard.type(" backoff");
await page.keyboard.press("Control+Enter");
await sees("#signals .signal", "Use exponential backoff");
assert.match(metasquad("signals", "payments", "--pending"), /Use exponential backoff/);

console.log("A question is answered, and an agent's output streams in");
await page.getByLabel("Answer", { exact: true }).fill("The first one");
await page.getByRole("button", { name: "Answer" }).click();
await page.locator("#issues").waitFor({ state: "detached" });
metasquad("launch", "payments", "--agent-command", `echo '${MARKUP}'; until [ -e go ]; do sleep 0.1; done; echo Second; sleep 300`);
await sees("#output", MARKUP);
writeFileSync(".worktrees/payments/go", "");
await sees("#output", "Second");
await page.getByRole("button", { name: "Stop" }).click();
await sees("#output", "The run has ended: stopped");
await sees("#files", "go");
assert.equal(await page.locator("main :is(img, b)").count(), 0);

console.log("A recovery is approved, and a state is rejected");
await page.getByRole("link", { name: "Approvals" }).click();
assert.doesNotMatch(metasquad("history", "stuck"), /after snapshot/);
await page.locator(".question", { hasText: "stuck" }).getByRole("button", { name: "Approve" }).click();
await sees("#toasts", "Approve (stuck): done");
assert.match(metasquad("history", "stuck"), /after snapshot/);
// The second half of a double click may land on the next question's button, and must not answer it.
await page.locator(".question", { hasText: "release" }).getByRole("button", { name: "Approve" }).hover();
await page.mouse.down({ clickCount: 2 });
await page.mouse.up({ clickCount: 2 });
await page.locator(".question", { hasText: "release" }).getByLabel("Reason for rejecting").fill("Not on a Friday");
await page.keyboard.press("Enter");
await sees("main", "Nothing waits for you");
assert.match(metasquad("signals", "release"), /Not on a Friday/);

console.log("A squad is created and given a task, which its leader delegates");
// By keyboard, since a growing timeline moves the buttons.
const press = (name) => page.getByRole("button", { name, exact: true }).press("Enter");
await page.getByRole("link", { name: "Squads" }).click();
await page.getByLabel("Name").fill("Bug Triage");
await page.getByLabel("Leader").selectOption("agent:shop/Ada");
await press("Create squad");
await sees("h1", "Bug Triage");
await page.locator("#join").getByLabel("Member").selectOption("agent:shop/Bo");
await page.getByLabel("Role").fill(MARKUP);
await press("Add member");
await sees("#members", MARKUP);
await page.getByLabel("Instructions").fill("Send crashes to Bo");
await press("Save");
await sees("#toasts", "Save (Bug Triage): done");
assert.match(metasquad("squad", "show", "Bug Triage"), /Send crashes to Bo/);
await page.getByRole("link", { name: "Tasks", exact: true }).click();
await page.getByLabel("Title").fill(MARKUP);
await press("Add task");
await sees("h1", MARKUP);
await page.getByLabel("Assignee").selectOption({ label: "Bug Triage" });
await press("Assign");
await sees("#timeline", "Bo has mended it");
await sees("#status", "In review");
await page.getByLabel("Comment").fill("/note Thanks");
await press("Comment");
await sees("#timeline li", "Thanks");
await press("Approve");
await sees("#status", "Done");
await page.goto(`${url.origin}/squads/Bug%20Triage`);
await press("Archive");
await sees("h1", "Squads");
await page.getByRole("link", { name: "Tasks", exact: true }).click();
await sees("#column-done #task-1", "Ada");
assert.equal(await page.locator("main :is(img, b, [value^='squad:'])").count(), 0);

console.log("Dark and light differ, and every page fits a phone");
const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
const light = await background();
await page.click("#theme");
await page.reload();
assert.notEqual(await background(), light);
await page.setViewportSize({ width: 360, height: 740 });
for (const path of ["/", "/teams/payments", "/teams/stuck", "/approvals", "/spending", "/conflicts", "/tasks", "/tasks/1", "/squads", "/squads/shop"]) {
    await page.goto(url.origin + path);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, path);
}

assert.deepEqual(mishaps, []);
await browser.close();
process.exit(0);
