//! Other crates' parsers, which a damaged file can make panic.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::error::Problem;

/// Runs a parser of `format`. A panic on this thread is not printed, and is a problem of the data.
pub(crate) fn contain<T>(format: &'static str, parse: impl FnOnce() -> T) -> Result<T, Problem> {
    thread_local!(static IS_CONTAINED: Cell<bool> = const { Cell::new(false) });
    static QUIET_HOOK: Once = Once::new();
    QUIET_HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_CONTAINED.get() {
                usual(panic);
            }
        }));
    });
    let was_contained = IS_CONTAINED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(parse));
    IS_CONTAINED.set(was_contained);
    outcome.map_err(|_| Problem::Unreadable {
        format,
        cause: "its parts contradict each other".into(),
    })
}
