//! Turns machine code into text with comgr, which the runtime has loaded.

use std::ffi::{CStr, CString, c_char, c_int, c_void};

use crate::memory;
use crate::symbols::{call, loaded};

/// A word, with a second one or a literal.
const LONGEST_INSTRUCTION: usize = 8;

pub struct Disassembler {
    comgr: *mut c_void,
    handle: u64,
}

impl Disassembler {
    pub fn new(processor: &str) -> Self {
        let comgr = loaded(&[c"libamd_comgr.so.3", c"libamd_comgr.so.2"]);
        let target = CString::new(format!("amdgcn-amd-amdhsa--{processor}")).unwrap();
        let (read, print, annotate) =
            (read as *const (), print as *const (), annotate as *const ());
        let mut handle = 0;
        // SAFETY: the arguments are those of amd_comgr.h.
        let status = unsafe {
            call!(comgr, amd_comgr_create_disassembly_info(target.as_ptr(), read, print, annotate, &raw mut handle) -> c_int)
        };
        assert_eq!(status, 0, "comgr does not know {processor}");
        Self { comgr, handle }
    }

    /// Its text and size.
    pub fn instruction_at(&self, address: usize) -> (String, usize) {
        let (mut text, mut size) = (String::new(), 0usize);
        // SAFETY: the arguments are those of amd_comgr.h, and `print` expects a string.
        let status = unsafe {
            call!(self.comgr, amd_comgr_disassemble_instruction(self.handle, address, &raw mut text, &raw mut size) -> c_int)
        };
        assert_eq!(status, 0, "a jump to something that is not an instruction");
        (text, size)
    }
}

unsafe extern "C" fn read(from: usize, to: *mut u8, room: usize, _text: &mut String) -> usize {
    let bytes = memory::read(from, room.min(LONGEST_INSTRUCTION));
    // SAFETY: comgr has that much room.
    unsafe { to.copy_from(bytes.as_ptr(), bytes.len()) };
    bytes.len()
}

unsafe extern "C" fn print(line: *const c_char, text: &mut String) {
    // SAFETY: comgr passes a C string.
    *text = unsafe { CStr::from_ptr(line) }
        .to_string_lossy()
        .trim()
        .to_owned();
}

extern "C" fn annotate(_branch_target: usize, _text: &mut String) {}
