// Requests to the server. None throws: a failure comes back as {problem: {cause, fix}}.
import { update } from "./state.js";

const ATTEMPTS = 3; // for a request that fails although the server is there
const PROBE_MS = 500;
const FAILED = { cause: "the request did not reach the editor’s server", fix: "reload the page; your work is kept" };

/** The server's JSON, or {download} for a file. Any request can safely be sent again, so it waits out a lost connection. */
export async function request(name, body = {}, signal = undefined) {
  for (let attempt = 0; attempt < ATTEMPTS; attempt += 1) {
    try {
      const headers = { "Content-Type": "application/json" };
      const response = await fetch(`api/${name}`, { method: "POST", headers, body: JSON.stringify(body), signal });
      if (response.headers.get("Content-Type") === "application/json") return await response.json();
      return response.ok ? { download: await response.blob() } : { problem: { cause: await response.text() } };
    } catch {
      if (signal?.aborted) break;
      await untilReachable();
    }
  }
  return { problem: FAILED };
}

async function untilReachable() {
  while (!(await fetch("icon.svg", { method: "HEAD", cache: "no-store" }).catch(() => null))) {
    update({ isOffline: true });
    await new Promise((resolve) => setTimeout(resolve, PROBE_MS));
  }
  update({ isOffline: false });
}

/** A question of which only the latest asking counts. The server stops working on the earlier ones. */
export class Question {
  #name;
  #asking = null;

  constructor(name) {
    this.#name = name;
  }

  async ask(body, onAnswer) {
    this.withdraw();
    const { signal } = (this.#asking = new AbortController());
    const answer = await request(this.#name, body, signal);
    if (!signal.aborted) onAnswer(answer);
  }

  withdraw() {
    this.#asking?.abort();
  }
}
