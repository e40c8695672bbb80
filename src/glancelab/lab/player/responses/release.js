// Releasing the button that started the trial means yes; holding it until the timeout means no.
// The trial runner detects the release, because its listener must exist from the trial's start.
/** @import { ResponseHandler } from "../types.js" */

export const RELEASED_RESPONSE = "0";
const HELD_RESPONSE = "1";

/** @type {ResponseHandler} */
export function collectRelease() {
  return { getPartialResponse: () => HELD_RESPONSE };
}
