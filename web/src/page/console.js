// What the page shares with the console, so that an answer is drawn alike in both.

export { el, fill } from "../../../crates/sworn-console/src/assets/js/dom.js";
export { save } from "../../../crates/sworn-console/src/assets/js/download.js";
export { counted, grouped } from "../../../crates/sworn-console/src/assets/js/format.js";
export { picture } from "../../../crates/sworn-console/src/assets/js/picture.js";
export { answerTable } from "../../../crates/sworn-console/src/assets/js/table.js";
