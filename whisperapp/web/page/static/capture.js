// An audio worklet that hands the page each block of the microphone's samples, as 16-bit integers.
const { AudioWorkletProcessor, registerProcessor } = /** @type {any} */ (globalThis);

registerProcessor(
  "capture",
  class extends AudioWorkletProcessor {
    /** @param {Float32Array[][]} inputs */
    process([[samples]]) {
      if (samples) this.port.postMessage(Int16Array.from(samples, (value) => 32767 * Math.max(-1, Math.min(1, value))));
      return true;
    }
  },
);
