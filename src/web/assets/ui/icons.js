// Line icons on a grid of 16.

import { svg } from "../lib/dom.js";

const PATHS = {
  alert: "M8 2 1.5 13.5h13zM8 6.5v3M8 11.5v.01",
  bell: "M3 11.5c1-1 1.25-2.5 1.25-5a3.75 3.75 0 0 1 7.5 0c0 2.5.25 4 1.25 5zM6.5 14h3",
  bolt: "M9 1.5 3 9h4.5L7 14.5 13 7H8.5z",
  box: "M8 1.5 2 4.5v7l6 3 6-3v-7zM2 4.5l6 3 6-3M8 7.5v7",
  chart: "M2 2v12h12M5.5 11V8M9 11V4.5M12.5 11V6.5",
  check: "m3 8.5 3.5 3.5L13 4.5",
  close: "m4 4 8 8M12 4l-8 8",
  cloud: "M4.5 12.5a3 3 0 0 1-.4-5.97 4 4 0 0 1 7.8 0 3 3 0 0 1-.4 5.97z",
  contrast: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2v12M8 5h5M8 8h6M8 11h5",
  copy: "M5.5 5.5h8v8h-8zM2.5 10.5v-8h8",
  download: "M8 2v8M4.5 7 8 10.5 11.5 7M2.5 13.5h11",
  folder: "M1.5 3h4.5l1.5 2h7v8h-13z",
  gap: "M5.5 3h-4v10h4M10.5 3h4v10h-4M8 2v2M8 7v2M8 12v2",
  home: "M2.5 7 8 2l5.5 5v7h-11zM8 14v-4",
  leave: "M6.5 2.5h-4v11h4M6.5 8H14M11 5l3 3-3 3",
  list: "M3 1.5h10v13H3zM5.5 5h5M5.5 8h5M5.5 11h3",
  menu: "M2 4h12M2 8h12M2 12h12",
  person: "M8 2a2.75 2.75 0 1 0 0 5.5A2.75 2.75 0 0 0 8 2M2.5 14c.3-2.5 2.5-4 5.5-4s5.2 1.5 5.5 4",
  plus: "M8 3v10M3 8h10",
  pulse: "M1.5 8h3L6.5 3l3 10 2-5h3",
  shield: "M8 1.5 2.5 3.5V8c0 3 2 5.3 5.5 6.5 3.5-1.2 5.5-3.5 5.5-6.5V3.5zM5.75 8 7.5 9.75l3-3.5",
  sliders: "M2 4.5h12M2 11.5h12M5.5 2.5v4M10.5 9.5v4",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
}
