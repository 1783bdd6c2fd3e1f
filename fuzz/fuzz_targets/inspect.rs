#![no_main]
#![allow(dead_code)]

#[path = "../../cargo-hip/src/inspect/code_object.rs"]
mod code_object;
#[path = "../../cargo-hip/src/inspect/container.rs"]
mod container;
#[path = "../../cargo-hip/src/inspect/occupancy.rs"]
mod occupancy;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for code in container::unpack(bytes)
        .map(|found| found.code_objects)
        .unwrap_or_default()
    {
        let _ = code_object::CodeObject::read(code);
    }
});
