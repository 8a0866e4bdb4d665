// Requests to the editor's server.

/** Names the file that this page edits, from the first answer on. See web.py. */
export let fileIdentity;

class NoAnswer extends Error {
  constructor(status) {
    const trouble = status ? `failed with status ${status}` : "does not answer";
    super(`The editor's server ${trouble}. Your changes are kept in this tab.`);
  }
}

/** Without an answer, the file may or may not have been written. */
export const notSaved = (error) =>
  new Error(`${error instanceof NoAnswer ? "The save is not confirmed." : "Not saved."} ${error.message}`);

export async function call(name, body = {}) {
  const request = {
    method: "POST",
    headers: { "Content-Type": "application/json", ...(fileIdentity && { "X-File": fileIdentity }) },
    body: JSON.stringify(body),
  };
  const response = await fetch(`api/${name}`, request).catch(() => Promise.reject(new NoAnswer()));
  fileIdentity ??= response.headers.get("X-File");
  const answer = await response.json().catch(() => Promise.reject(new NoAnswer(response.status)));
  if (answer.error) throw new Error(answer.error);
  return answer;
}

/** Runs tasks one after another, so that answers never overtake each other, and fires "change" after each. */
export class Queue extends EventTarget {
  message = null;
  #last = Promise.resolve();
  #waiting = 0;

  run(task) {
    document.body.ariaBusy = ++this.#waiting > 0;
    this.#last = this.#last
      .then(task)
      .catch((error) => this.say(error.message, true))
      .then(() => this.dispatchEvent(new Event("change")))
      .finally(() => (document.body.ariaBusy = --this.#waiting > 0));
    return this.#last;
  }

  say(text, isError = false) {
    this.message = text && { text, isError };
  }
}
