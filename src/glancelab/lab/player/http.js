// Requests to the lab server.
import { FatalError, sleepFor } from "./utilities.js";

const INITIAL_TIMEOUT_MS = 8000;
const MAX_TIMEOUT_MS = 30000;
const OFFLINE_DELAY_MS = 3000;
const TRANSIENT_STATUS_CODES = [408, 429];

/**
 * Sends a GET request, or a POST request if there is a `body`, and returns the parsed response.
 * Throws `FatalError` if the server rejects the request. Any other error is transient.
 * @template Result
 * @param {string} url
 * @param {object} [body]
 * @returns {Promise<Result>}
 */
export async function requestJson(url, body, timeoutMs = INITIAL_TIMEOUT_MS) {
  /** @type {RequestInit} */
  const options = { signal: AbortSignal.timeout(timeoutMs) };
  if (body !== undefined) {
    options.method = "POST";
    options.headers = { "Content-Type": "application/json" };
    // The server rejects strings with unpaired surrogates.
    options.body = JSON.stringify(body, (_, value) => value?.toWellFormed?.() ?? value);
  }
  const response = await fetch(url, options);
  if (response.ok) return response.json();
  if (response.status >= 500 || TRANSIENT_STATUS_CODES.includes(response.status)) {
    throw new Error(`HTTP status ${response.status}`);
  }
  throw new FatalError((await response.json()).message);
}

/**
 * Retries an idempotent request after transient errors, with exponential backoff and jitter.
 * @template Result
 * @param {string} url
 * @param {object | undefined} body
 * @param {() => void} onOffline Called if there is no response after `OFFLINE_DELAY_MS`.
 * @returns {Promise<Result>}
 */
export async function requestWithRetry(url, body, onOffline) {
  const timerId = setTimeout(onOffline, OFFLINE_DELAY_MS);
  try {
    for (let retryCount = 0; ; retryCount++) {
      // A slow connection may need longer than the first timeout.
      const timeoutMs = Math.min(INITIAL_TIMEOUT_MS * 2 ** retryCount, MAX_TIMEOUT_MS);
      try {
        return await requestJson(url, body, timeoutMs);
      } catch (error) {
        if (error instanceof FatalError) throw error;
      }
      await sleepFor(Math.min(200 * 2 ** retryCount, 2000) * (0.5 + Math.random()));
    }
  } finally {
    clearTimeout(timerId);
  }
}

/** Returns the `token` parameter of the page's URL, encoded for use in another URL. */
export function getEncodedToken() {
  return encodeURIComponent(new URLSearchParams(location.search).get("token") ?? "");
}
