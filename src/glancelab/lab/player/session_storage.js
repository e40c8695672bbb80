// The sessions that this browser has run. Each has its own entry, since people share computers.
/** @import { ClientState } from "./types.js" */

export class SessionStore {
  #keyPrefix;

  /**
   * @param {string} studyId
   * @param {boolean} isPreview
   */
  constructor(studyId, isPreview) {
    this.#keyPrefix = isPreview ? `glancelab preview ${studyId}` : `glancelab ${studyId}`;
  }

  /** Returns the stored sessions, from the most recently used to the least. */
  listSessions() {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(this.#keyPrefix));
    /** @type {ClientState[]} */
    const sessions = keys.map((key) => JSON.parse(localStorage.getItem(key) ?? "{}"));
    sessions.sort((first, second) => (second.savedAt ?? 0) - (first.savedAt ?? 0));
    const codes = sessions.map((session) => session.code);
    return sessions.filter((session, index) => codes.indexOf(session.code) === index);
  }

  /** @param {ClientState} session */
  saveSession(session) {
    const json = JSON.stringify({ ...session, savedAt: Date.now() });
    localStorage.setItem(`${this.#keyPrefix} ${session.code}`, json);
  }

  /** Returns the id that this tab had before it was reloaded, or null. */
  getTabId() {
    return sessionStorage.getItem(this.#keyPrefix);
  }

  /** @param {string} tabId */
  setTabId(tabId) {
    sessionStorage.setItem(this.#keyPrefix, tabId);
  }
}
