//! Entry points for the targets in fuzz/. None may panic, whatever the bytes.

use crate::base::digest::Digest;
use crate::config::settings::Origin;
use crate::config::target_id::TargetId;
use crate::exec::state;
use crate::graph::command::DepfileFormat;
use crate::object::code_object::CodeObject;
use crate::object::fingerprint::{Fingerprint, Fingerprints};
use crate::object::host::HostObject;
use crate::object::{isolate_symbols, metadata};

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub fn depfile(bytes: &[u8]) {
    for format in [DepfileFormat::Makefile, DepfileFormat::Lines] {
        crate::exec::depfile::parse(&text(bytes), format);
    }
}

pub fn target_id(bytes: &[u8]) {
    let parse = |text: String| TargetId::parse(&Origin::new("").gives(text)).ok();
    if let Some(id) = parse(text(bytes)) {
        assert_eq!(parse(id.to_string()), Some(id));
    }
}

pub fn elf(bytes: &[u8]) {
    let bytes = crate::base::blob::View::from(bytes.to_vec());
    if let Some(code) = CodeObject::read(bytes.clone()) {
        let (archs, kernels, code) = ([String::new()], code.kernels(), [code]);
        let mut fingerprints = Fingerprints::new(&archs, &code);
        for name in kernels.keys() {
            fingerprints.of(name);
        }
    }
    if let Some(mut object) = HostObject::read(bytes) {
        object.bind_to_image("id");
        let handles = object.handles.iter();
        let handles = handles.map(|it| ((0, it.symbol), Fingerprint::HasState));
        let handles = handles.collect();
        let objects = std::slice::from_mut(&mut object);
        isolate_symbols::apply(objects, "id", &handles, &Default::default());
        object.elf.into_blob().to_vec();
    }
}

pub fn metadata(bytes: &[u8]) {
    metadata::kernels(bytes);
}

/// With a right checksum, which a fuzzer would never find.
pub fn state(bytes: &[u8]) {
    let file = |format: &str| {
        [
            format!("{format} {}\n", Digest::of(bytes)).as_bytes(),
            bytes,
        ]
        .concat()
    };
    state::State::decode(&file(state::FORMAT));
    crate::protocol::journal::Journal::decode(
        &file("hip-build journal 1"),
        &file("hip-build details 1"),
    )
    .ok();
}

pub fn source_text(bytes: &[u8]) {
    let text = text(bytes);
    if let Some(words) = crate::base::words::split(&text) {
        assert_eq!(
            crate::base::words::split(&crate::base::words::join(&words)),
            Some(words)
        );
    }
    crate::toolchain::pch::directives::read(&text);
    let rules = crate::toolchain::pch::preprocessed::Rules {
        working_dir: "/".as_ref(),
        system_dirs: &[],
        named: &[],
        has_extra_warnings: true,
    };
    let _ = crate::toolchain::pch::preprocessed::judge(bytes, &rules);
    let summary = crate::bindings::ir::summarise(&text, &text);
    let ir = crate::bindings::ir::Ir::parse(&summary);
    for kernel in &ir.kernels {
        let _ = (ir.node(kernel.node).name(), ir.launch_bounds(kernel));
    }
}
