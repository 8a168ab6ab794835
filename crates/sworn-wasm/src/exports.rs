//! The functions that the host calls. It reads and writes one buffer in the module's memory.

#![expect(unsafe_code, reason = "an export needs a name that is not mangled")]

use std::cell::RefCell;

use crate::request::Watches;

thread_local! {
    static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    static WATCHES: RefCell<Watches> = RefCell::default();
}

/// Makes the buffer this long, and says where it is.
#[unsafe(no_mangle)]
extern "C" fn buffer(length: usize) -> *mut u8 {
    BUFFER.with_borrow_mut(|buffer| {
        buffer.resize(length, 0);
        buffer.as_mut_ptr()
    })
}

/// Serves the request that fills the buffer up to `length`, with the bytes after it. The reply
/// takes their place, and this gives its length.
#[unsafe(no_mangle)]
extern "C" fn serve(length: usize) -> usize {
    BUFFER.with_borrow_mut(|buffer| {
        let (request, bytes) = buffer.split_at(length);
        *buffer = WATCHES.with_borrow_mut(|watches| watches.serve(request, bytes));
        buffer.len()
    })
}
