// The reader's steps. They are kept in the browser's history, so its Back button retraces them and
// a reload keeps the view. A page in a notebook's frame leaves the notebook's history alone.

class Trail {
  #isFramed = window.top !== window;
  #stamp = document.body.dataset.stamp;
  #earlier = [];
  #saving;

  /** `onReturn` gets the state of an earlier or later step. */
  constructor(onReturn) {
    this.onReturn = onReturn;
    addEventListener("popstate", () => {
      clearTimeout(this.#saving);
      this.#saving = undefined;
      if (this.saved) onReturn(this.saved);
    });
    addEventListener("beforeunload", () => this.#save());
  }

  /** The state that this very report was left in, if any. */
  get saved() {
    return history.state?.stamp === this.#stamp ? history.state.state : undefined;
  }

  step(from, to) {
    if (this.#isFramed) return void this.#earlier.push(from);
    this.amend(from);
    this.#save();
    history.pushState({ stamp: this.#stamp, state: (this.latest = to) }, "");
  }

  /** Browsers refuse changes to the history that come as fast as a slider's, so these wait. */
  amend(state) {
    this.latest = state;
    if (!this.#isFramed) this.#saving ??= setTimeout(() => this.#save(), 400);
  }

  back() {
    if (this.#isFramed) this.onReturn(this.#earlier.pop());
    else history.back();
  }

  #save() {
    if (this.#saving === undefined) return;
    clearTimeout(this.#saving);
    this.#saving = undefined;
    history.replaceState({ stamp: this.#stamp, state: this.latest }, "");
  }
}
