// Utilities that use neither the DOM nor the network.

/** An error that retrying cannot resolve. Its message is addressed to the user. */
export class FatalError extends Error {}

/** @param {unknown} error */
export function getErrorMessage(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {number} milliseconds */
export function sleepFor(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** Returns 128 random bits in hexadecimal. `crypto.randomUUID` would require HTTPS. */
export function generateRandomId() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @param {number} value */
export function roundToHundredths(value) {
  return Math.round(value * 100) / 100;
}

/** @param {number} degrees */
export function computeTangent(degrees) {
  return Math.tan((degrees * Math.PI) / 180);
}
