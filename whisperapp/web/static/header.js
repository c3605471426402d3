// The running job and the latest message, in sight whichever tab is open.
import { partsOf } from "./common.js";

let parts;

export function mount(element) {
  parts = partsOf(element);
  parts.dismiss.onclick = () => notify("");
}

export function notify(message, kind = "note") {
  parts.message.textContent = message.charAt(0).toUpperCase() + message.slice(1);
  parts.notice.dataset.kind = kind;
  parts.notice.hidden = !message;
}

/** Wraps a handler so that its failure is shown, and changes nothing else. */
export function reporting(action) {
  return async (...values) => {
    try {
      return await action(...values);
    } catch (error) {
      notify(error.message, "error");
    }
  };
}

export function showJob(name, cancel) {
  parts.jobName.textContent = name;
  parts.cancel.onclick = cancel;
  parts.job.hidden = false;
}

export function showProgress({ status, share }) {
  parts.jobStatus.textContent = status;
  if (share === undefined) parts.bar.removeAttribute("value");
  else parts.bar.value = share;
}

export function hideJob() {
  parts.job.hidden = true;
}
