// The C interface from Rust.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;

#[link(name = "millpond")]
extern "C" {
    fn millpond_malloc_async(block: *mut *mut c_void, bytes: usize, stream: *mut c_void) -> c_int;
    fn millpond_free_async(block: *mut c_void, stream: *mut c_void) -> c_int;
    fn millpond_last_error() -> *const c_char;
}

fn check(status: c_int) -> Result<(), String> {
    if status == 0 {
        return Ok(());
    }
    Err(unsafe { CStr::from_ptr(millpond_last_error()) }.to_string_lossy().into_owned())
}

fn main() -> Result<(), String> {
    let mut block = null_mut();
    check(unsafe { millpond_malloc_async(&mut block, 1 << 20, null_mut()) })?;
    check(unsafe { millpond_free_async(block, null_mut()) })?;

    let refused = check(unsafe { millpond_malloc_async(&mut block, usize::MAX, null_mut()) });
    assert!(refused.unwrap_err().contains("out of memory"));
    Ok(())
}
