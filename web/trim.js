// Takes out of the verifier what `sqlparser` has for statements and tables, a tenth of its size.
//
// Sworn reads every clause itself, and leaves `sqlparser` only expressions. But an expression can hold
// a subquery, so the linker keeps the rest. Whatever did get there would stop with no answer.

import binaryen from "binaryen";

/**
 * Only the roots are named, and what they alone call goes with them. The compiler gives equal
 * functions one name, so that of a small type's may stand for one that is needed.
 */
const UNUSED = [
  /sqlparser.*Parser\d+parse_(statement|insert|update|delete|merge|table_factor|table_and_joins|pipe_operators|optional_column_option)/,
  /sqlparser\.\.ast\.\.(Statement|ddl\.\.ColumnOption|query\.\.(TableFactor|JoinOperator|PipeOperator))\$/,
];

/** Nobody could read a panic's message, so the code that words it goes too. */
const PANICS =
  /4core(9panicking|.*(slice_index_fail|slice_error_fail|unwrap_failed|expect_failed))/;

/** These drop what is no longer called, and put like code together so that it compresses. */
const PASSES = [
  "duplicate-function-elimination",
  "remove-unused-module-elements",
  "dae",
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
    // An empty list or a missing one of them is still copied and dropped.
    const isUnused = UNUSED.some((it) => it.test(name)) && !/Vec|Option\$|Box/.test(name);
    if (isUnused || PANICS.test(name)) {
      binaryen.Function.setBody(own, module.unreachable());
    }
  }
  module.runPasses(PASSES);
  return module.emitBinary();
}
