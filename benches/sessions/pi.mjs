// Times pi's SessionManager. Arguments: the work, a folder of session files, the number of runs.
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { SessionManager } from "./node_modules/@mariozechner/pi-coding-agent/dist/core/session-manager.js";

const [work, folder, runs] = process.argv.slice(2);
const file = join(folder, readdirSync(folder)[0]);
const steps = [[], [], []];

function time(step, action) {
  const started = performance.now();
  const value = action();
  steps[step].push((performance.now() - started) / 1000);
  return value;
}

if (work === "resume") {
  for (let run = 0; run < runs; run++) {
    if (!time(0, () => SessionManager.open(file, folder)).getLeafId()) throw new Error("the session is empty");
  }
} else if (work === "list") {
  for (let run = 0; run < runs; run++) {
    const started = performance.now();
    const sessions = await SessionManager.list("/work", folder);
    steps[0].push((performance.now() - started) / 1000);
    if (sessions.length !== readdirSync(folder).length) throw new Error("some sessions were not listed");
  }
} else if (work === "append") {
  const session = SessionManager.open(file, folder);
  const messages = session.getEntries().map((entry) => entry.message);
  for (let run = 0; run < runs; run++) {
    const [prompt, reply, result] = messages.slice((3 * run) % messages.length, ((3 * run) % messages.length) + 3);
    time(0, () => session.appendMessage(prompt));
    time(1, () => [session.appendMessage(reply), session.appendMessage(result)]);
  }
} else if (work === "move") {
  const session = SessionManager.open(file, folder);
  const ids = session.getEntries().slice(-16).map((entry) => entry.id);
  for (let run = 0; run < runs; run++) {
    [12, 15, 0].forEach((target, step) => time(step, () => session.branch(ids[target])));
  }
}

const status = process.platform === "linux" ? readFileSync("/proc/self/status", "utf8") : "";
const peak = ["resume", "list"].includes(work) && status.match(/VmHWM:\s*(\d+)/);
console.log(JSON.stringify(steps.map((seconds) => ({ seconds, peak_bytes: peak ? peak[1] * 1024 : null }))));
