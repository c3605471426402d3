// The microphone, recorded to a file that the player and the server can both read.

export async function record() {
  if (!navigator.mediaDevices) throw new Error("browsers offer the microphone only on localhost or over HTTPS");
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true }).catch((error) => {
    throw new Error(`the microphone is not available: ${error.message}`);
  });
  const recorder = new MediaRecorder(stream);
  const file = new Promise((resolve) => {
    recorder.ondataavailable = ({ data }) => {
      const time = new Date().toLocaleString("sv").replaceAll(":", ".");
      const suffix = data.type.match(/\/(\w+)/)?.[1] ?? "webm";
      resolve(new File([data], `Recording ${time}.${suffix}`, { type: data.type }));
    };
  });
  let hasStarted = false;
  return {
    stream,
    start() {
      recorder.start();
      hasStarted = true;
    },
    /** Gives the file, or null if recording never started. */
    stop() {
      recorder.stop();
      for (const track of stream.getTracks()) track.stop();
      return hasStarted ? file : null;
    },
  };
}
