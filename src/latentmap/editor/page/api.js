// Requests to the server. None throws: a failure comes back as {problem: {cause, fix}}.

const UNREACHABLE = {
  cause: "the editor’s server does not answer",
  fix: "copy your text from this page, and start `latentmap design` again",
};

/** The server's JSON, or {download} for a file. */
export async function request(name, body = {}, signal = undefined) {
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch(`api/${name}`, { method: "POST", headers, body: JSON.stringify(body), signal });
    if (response.headers.get("Content-Type") === "application/json") return await response.json();
    return response.ok ? { download: await response.blob() } : { problem: { cause: await response.text() } };
  } catch {
    return { problem: UNREACHABLE };
  }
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
