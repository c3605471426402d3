// An audio worklet that hands the page each block of the microphone's samples, as 16-bit integers.
registerProcessor(
  "capture",
  class extends AudioWorkletProcessor {
    process([[samples]]) {
      if (samples) this.port.postMessage(Int16Array.from(samples, (value) => 32767 * Math.max(-1, Math.min(1, value))));
      return true;
    }
  },
);
