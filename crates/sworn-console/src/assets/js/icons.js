// Line icons, on a grid of 24.

import { svg } from "./dom.js";

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";
const SHIELD = "M12 3l8 3v6c0 4.5-3.3 7.7-8 9-4.7-1.3-8-4.5-8-9V6z";
const PATHS = {
  audience: "M4 20v-7M9.3 20V5M14.7 20V10M20 20V7",
  query: "M4 7l5 5-5 5M12 18h8",
  streams: "M12 3l9 4.5-9 4.5-9-4.5zM3 12l9 4.5 9-4.5M3 16.5L12 21l9-4.5",
  privacy: "M5 11h14v10H5zM8 11V7a4 4 0 0 1 8 0v4M12 15v2",
  health: "M3 12h4l3-8 4 16 3-8h4",
  verified: `${SHIELD}M8.5 12l2.5 2.5 4.5-5`,
  rejected: `${SHIELD}M9.5 9.5l5 5M14.5 9.5l-5 5`,
  stale: `${RING}M12 7v5l3 2`,
  note: `${RING}M12 11v5M12 8v.01`,
  warning: "M12 4l9 16H3zM12 10v4M12 17v.01",
  empty: "M3 13l3-8h12l3 8v6H3zM3 13h5l1 3h6l1-3h5",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  theme: `${RING}M12 3v18M12 8l6-2.5M12 13l8.5-3.5M12 18l8.5-3.5`,
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
  copy: "M9 9h11v11H9zM15 9V4H4v11h5",
  signed: "M4 20l1-4L16 5l3 3L8 19zM14 7l3 3M13 20h7",
  close: "M6 6l12 12M18 6L6 18",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  const attributes = { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" };
  return svg("svg", attributes, svg("path", { d: PATHS[name] }));
}
