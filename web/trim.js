// Takes out of the verifier what `sqlparser` has for statements and tables, a tenth of its size.
//
// Sworn reads every clause itself, and leaves `sqlparser` only expressions. But an expression can hold
// a subquery, so the linker keeps the rest. Whatever did get there would stop with no answer.

import binaryen from "binaryen";

const UNUSED = [
  /sqlparser.*Parser\d+parse_(statement|insert|update|delete|merge|table_factor|table_and_joins|pipe_operators)/,
  /sqlparser\.\.ast\.\.(Statement\$|ddl|dml|dcl|helpers|query\.\.(TableFactor|Join|PipeOperator))/,
];

/** These drop what is no longer called, and put like code together so that it compresses. */
const PASSES = [
  "duplicate-function-elimination",
  "remove-unused-module-elements",
  "simplify-locals",
  "coalesce-locals",
  "reorder-locals",
  "vacuum",
  "remove-unused-brs",
  "merge-blocks",
  "optimize-instructions",
  "code-folding",
  "reorder-functions-by-name",
];

/** @param {Uint8Array} wasm */
export function trimmed(wasm) {
  const module = binaryen.readBinary(wasm);
  for (let index = 0; index < module.getNumFunctions(); index++) {
    const own = module.getFunctionByIndex(index);
    const { name } = binaryen.getFunctionInfo(own);
    // An empty list of them is still copied and dropped.
    if (UNUSED.some((it) => it.test(name)) && !/Vec|Option/.test(name)) {
      binaryen.Function.setBody(own, module.unreachable());
    }
  }
  module.runPasses(PASSES);
  return module.emitBinary();
}
