// Saving an answer's rows as CSV.

import { Problem, call } from "./api.js";
import { openDialog } from "./dialog.js";
import { downloadButton, save } from "./download.js";
import { trouble } from "./notice.js";
import { spend } from "./quota.js";

/**
 * A card has only an answer's first rows, made printable, so the file comes from a new query.
 *
 * @param {string} file
 * @param {string} sql
 * @param {boolean} [at_publisher]
 */
export function csvButton(file, sql, at_publisher) {
  const button = downloadButton("Download CSV", async () => {
    spend();
    try {
      // Without the mark of its encoding, Excel takes the file for Latin-1.
      save(file, `\ufeff${(await call("csv", { sql, at_publisher })).text}`);
    } catch (error) {
      openDialog("Nothing was downloaded", trouble(Problem.from(error)));
    }
  });
  button.title = "All the rows, asked for and verified again";
  button.classList.add("chip");
  return button;
}
