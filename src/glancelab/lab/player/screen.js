// The canvas, and the conversion from degrees of visual angle to its pixels.
/** @import { Box, Layer, PreparedLayer } from "./types.js" */
import { createElement } from "./dom.js";
import { computeTangent } from "./utilities.js";

const FIXATION_CROSS = "+";

/** @param {number} background A grey level from 0 to 1. */
export function isDarkBackground(background) {
  return background < 0.4;
}

export class Screen {
  canvas = createElement("canvas");
  context = /** @type {CanvasRenderingContext2D} */ (
    this.canvas.getContext("2d", { alpha: false })
  );
  /** In CSS pixels. */
  viewingDistance = 0;
  /** The distance of the fixation point from the top, in CSS pixels. */
  centreY = 0;

  /**
   * @param {Layer} layer
   * @returns {Box}
   */
  #computeBox(layer) {
    const distance = this.viewingDistance * devicePixelRatio;
    /** @param {number} degrees */
    const convertSize = (degrees) =>
      Math.max(1, Math.round(2 * distance * computeTangent(degrees / 2)));
    const eccentricity = Math.hypot(layer.x, layer.y);
    const pixelsPerDegree = eccentricity
      ? (distance * computeTangent(eccentricity)) / eccentricity
      : 0;
    const width = convertSize(layer.width);
    const height = convertSize(layer.height ?? layer.width);
    const left = (innerWidth * devicePixelRatio - width) / 2 + layer.x * pixelsPerDegree;
    const top = this.centreY * devicePixelRatio - height / 2 - layer.y * pixelsPerDegree;
    return { left: Math.round(left), top: Math.round(top), width, height };
  }

  /**
   * Decodes and resizes the layers' images in advance, so that drawing a frame only copies pixels.
   * @param {Layer[]} layers
   * @returns {Promise<PreparedLayer[]>}
   */
  prepareLayers(layers) {
    return Promise.all(
      layers.map(async (layer) => {
        const box = this.#computeBox(layer);
        if (!layer.image) return { ...layer, box };
        const image = createElement("img", { src: layer.image });
        await image.decode();
        const bitmap = await createImageBitmap(image, {
          resizeWidth: box.width,
          resizeHeight: box.height,
          resizeQuality: "high",
        });
        return { ...layer, box, bitmap };
      }),
    );
  }

  /**
   * Clears the canvas and draws `layers`. Call it only in an animation frame.
   * @param {number} background A grey level from 0 to 1.
   * @param {PreparedLayer[]} layers
   */
  drawFrame(background, layers = []) {
    const { canvas, context } = this;
    const width = Math.round(innerWidth * devicePixelRatio);
    const height = Math.round(innerHeight * devicePixelRatio);
    if (canvas.width !== width || canvas.height !== height) {
      canvas.width = width;
      canvas.height = height;
    }
    const level = Math.round(255 * background);
    context.fillStyle = `rgb(${level} ${level} ${level})`;
    context.fillRect(0, 0, width, height);
    context.fillStyle = isDarkBackground(background) ? "#fff" : "#000";
    for (const layer of layers) this.#drawLayer(layer);
  }

  /** @param {PreparedLayer} layer */
  #drawLayer({ bitmap, text = "", box }) {
    const { context } = this;
    const centreX = box.left + box.width / 2;
    const centreY = box.top + box.height / 2;
    if (bitmap) {
      context.drawImage(bitmap, box.left, box.top);
    } else if (text === FIXATION_CROSS) {
      const lineWidth = Math.max(2, Math.round(box.width / 12));
      context.fillRect(box.left, Math.round(centreY - lineWidth / 2), box.width, lineWidth);
      context.fillRect(Math.round(centreX - lineWidth / 2), box.top, lineWidth, box.height);
    } else {
      context.font = `${box.height}px system-ui, sans-serif`;
      context.textAlign = "center";
      context.textBaseline = "middle";
      context.fillText(text, centreX, centreY);
    }
  }
}

/**
 * @param {PreparedLayer[]} layers
 * @param {string | null} name
 */
export function getLayer(layers, name) {
  const layer = layers.find((candidate) => candidate.name === name);
  if (!layer) throw new Error(`the trial has no layer named ${name}`);
  return layer;
}
