// The requirements on a participant's device, which are checked before consent.
/** @import { StudyInfo } from "./types.js" */
import { canCalibrate } from "./calibration.js";
import { translate } from "./catalog.js";
import { measureFramePeriod } from "./frames.js";
import { isTouchOnly } from "./input.js";
import { Layout } from "./layout.js";
import { FatalError } from "./utilities.js";

/**
 * Returns the frame period in milliseconds. Throws `FatalError` if the device is unsuitable.
 * @param {StudyInfo} studyInfo
 */
export async function checkRequirements(studyInfo) {
  const { display } = studyInfo;
  if (isTouchOnly() && !display.allow_touch) {
    throw new FatalError(translate("player.needs_computer"));
  }
  if (display.full_screen && !document.fullscreenEnabled) {
    throw new FatalError(translate("player.needs_full_screen"));
  }
  const width = display.full_screen ? Math.max(screen.width, innerWidth) : innerWidth;
  const height = display.full_screen ? Math.max(screen.height, innerHeight) : innerHeight;
  if (width < display.min_width_px) {
    throw new FatalError(translate("player.needs_width", { count: display.min_width_px }));
  }
  if (!canCalibrate(display, width, new Layout(studyInfo, width, height).maxViewingDistance)) {
    throw new FatalError(translate("player.needs_larger_screen"));
  }
  const framePeriod = await measureFramePeriod();
  const refreshHz = 1000 / framePeriod;
  if (refreshHz < display.min_refresh_hz) {
    const rates = { measured: Math.round(refreshHz), required: display.min_refresh_hz };
    throw new FatalError(translate("player.needs_refresh_rate", rates));
  }
  return framePeriod;
}
