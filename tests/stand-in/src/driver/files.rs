//! Sends the driver's paths to the pretended machine's folder.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::sync::LazyLock;

use libc::RTLD_NEXT;

use crate::symbols::{call, interpose};

const SYSTEM_FOLDERS: [&str; 2] = ["/sys/class/kfd", "/sys/devices/virtual/kfd"];
const DEVICES: [&str; 3] = ["/dev/kfd", "/dev/dri", "/dev/dxg"];
/// It is sparse, so the size costs nothing.
const DEVICE_FILE_SIZE: i64 = 1 << 42;

pub fn machine() -> String {
    std::env::var("STAND_IN_MACHINE").expect("STAND_IN_MACHINE")
}

/// A new descriptor of the one file behind every device. Device memory is ranges of that file,
/// which the runtime maps by itself.
pub fn open_device() -> c_int {
    // SAFETY: the name is a C string, and the descriptor is never closed.
    static FILE: LazyLock<c_int> = LazyLock::new(|| unsafe {
        let file = libc::memfd_create(c"kfd".as_ptr(), libc::MFD_CLOEXEC);
        assert_eq!(libc::ftruncate(file, DEVICE_FILE_SIZE), 0);
        file
    });
    // SAFETY: as above.
    unsafe { libc::fcntl(*FILE, libc::F_DUPFD_CLOEXEC, 0) }
}

unsafe fn text<'a>(path: *const c_char) -> &'a str {
    if path.is_null() {
        return "";
    }
    // SAFETY: a path is a C string.
    unsafe { CStr::from_ptr(path) }.to_str().unwrap_or_default()
}

fn is_device(path: &str) -> bool {
    DEVICES.iter().any(|device| path.starts_with(device))
}

/// Calls `original` with the path that stands for `path`.
unsafe fn redirect<T>(path: *const c_char, original: impl FnOnce(*const c_char) -> T) -> T {
    // SAFETY: a path is a C string.
    let name = unsafe { text(path) };
    let own = match SYSTEM_FOLDERS.iter().find_map(|it| name.strip_prefix(it)) {
        Some(rest) => format!("{}{}{rest}", machine(), SYSTEM_FOLDERS[0]),
        None if is_device(name) => machine() + name,
        None => return original(path),
    };
    original(CString::new(own).unwrap().as_ptr())
}

interpose! {
    // A test removes a device's file, or its permissions, to make this fail.
    fn open(path: *const c_char, flags: c_int, mode: c_uint) -> c_int {
        let file = redirect(path, |path| libc::openat(libc::AT_FDCWD, path, flags, mode));
        if file < 0 || !is_device(text(path)) {
            return file;
        }
        libc::close(file);
        open_device()
    }

    fn open64(path: *const c_char, flags: c_int, mode: c_uint) -> c_int {
        open(path, flags, mode)
    }

    fn fopen(path: *const c_char, mode: *const c_char) -> *mut c_void {
        redirect(path, |path| call!(RTLD_NEXT, fopen(path, mode) -> *mut c_void))
    }

    fn fopen64(path: *const c_char, mode: *const c_char) -> *mut c_void {
        fopen(path, mode)
    }

    fn opendir(path: *const c_char) -> *mut c_void {
        redirect(path, |path| call!(RTLD_NEXT, opendir(path) -> *mut c_void))
    }

    // Rust's `metadata` and `exists`.
    fn statx(dir: c_int, path: *const c_char, flags: c_int, mask: c_uint, status: *mut c_void) -> c_int {
        redirect(path, |path| libc::syscall(libc::SYS_statx, dir, path, flags, mask, status) as c_int)
    }
}
