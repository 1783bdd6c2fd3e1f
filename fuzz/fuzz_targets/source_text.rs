#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| hip_build::fuzzing::source_text(bytes));
