// Shows the board, or the form that asks for a key. Each key gets a board of its own, built from
// nothing, so that no trace of another's things can remain.

import { Api } from "./api.js";
import { openBoard } from "./board.js";
import { fill, setText } from "./dom.js";
import { recall, remember } from "./storage.js";

const byId = (id) => document.getElementById(id);
const mount = (template) => fill(byId("main"), byId(template).content.cloneNode(true));

const LABELS = {
  connecting: "Connecting",
  live: "Live",
  throttled: "Slowed by the rate limit",
  away: "Reconnecting",
  locked: "Locked",
};

function report(state, why) {
  document.body.dataset.connection = state;
  setText(byId("connection"), LABELS[state]);
  setText(byId("outage"), why ? `${why} What you see may be out of date. Trying again…` : "");
  byId("outage").hidden = !why;
}

function open(key) {
  const api = new Api(key);
  const leave = (why) => {
    api.close();
    window.onstorage = null;
    // Another tab may have stored a newer key.
    if (recall("key") === key) remember("key", null);
    askForKey(why);
  };
  api.onUnauthorized = () => leave(key ? "That API key is unknown, or has been revoked." : "");
  api.onThrottled = () => report("throttled");
  byId("forget").hidden = !key;
  byId("forget").onclick = () => {
    remember("key", null);
    leave("");
  };
  // A key that is forgotten in one tab is forgotten in all.
  window.onstorage = () => key && recall("key") !== key && leave("");
  report("connecting");
  openBoard(api, mount("board").firstElementChild, report);
}

function askForKey(why) {
  report("locked");
  byId("forget").hidden = true;
  mount("sign-in").firstElementChild.onsubmit = (event) => {
    event.preventDefault();
    const key = byId("key").value.trim();
    if (!/^[!-~]+$/.test(key)) {
      setText(byId("refusal"), "An API key has no spaces, and only ASCII. Paste it alone.");
      return;
    }
    remember("key", key, { lasting: byId("remember").checked });
    open(key);
  };
  setText(byId("refusal"), why);
  byId("key").focus();
}

open(recall("key"));
