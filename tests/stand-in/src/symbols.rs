//! Defines functions in place of other libraries', and finds those libraries' own.

use std::ffi::{CStr, c_void};

/// Each function trusts its pointers as far as the original does.
macro_rules! interpose {
    ($(fn $name:ident($($parameter:ident: $type:ty),*) -> $result:ty $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(non_snake_case, unsafe_op_in_unsafe_fn)]
        unsafe extern "C" fn $name($($parameter: $type),*) -> $result $body
    )*};
}

/// Calls a function of a library, which is a handle from `dlopen` or `RTLD_NEXT`.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr),*) -> $result:ty) => {{
        let address = $crate::symbols::find($library, concat!(stringify!($name), "\0"));
        let function: unsafe extern "C" fn($($crate::symbols::inferred!($argument)),*) -> $result =
            std::mem::transmute(address);
        function($($argument),*)
    }};
}

macro_rules! inferred {
    ($argument:expr) => {
        _
    };
}

pub(crate) use {call, inferred, interpose};

/// `name` ends with a zero.
pub fn find(library: *mut c_void, name: &str) -> *mut c_void {
    // SAFETY: the name is a C string.
    let address = unsafe { libc::dlsym(library, name.as_ptr().cast()) };
    assert!(!address.is_null(), "no library has {name}");
    address
}

/// The first of these libraries that the program has loaded, perhaps with `dlopen`.
pub fn loaded(names: &[&CStr]) -> *mut c_void {
    // SAFETY: the name is a C string, and no new code is loaded.
    let open =
        |name: &&CStr| unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    let library = names.iter().map(open).find(|handle| !handle.is_null());
    library.unwrap_or_else(|| panic!("none of {names:?} is loaded"))
}
