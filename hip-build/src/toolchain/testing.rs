//! Makes [`Capabilities`] for a unit test, with no compiler.

use std::collections::{BTreeMap, BTreeSet};

use super::capabilities::Capabilities;
use super::link_line::LinkLine;
use super::probe::CompilerProbe;
use super::resolved::ResolvedPasses;
use super::{Toolchain, Version};
use crate::base::env::Env;
use crate::base::words;
use crate::config::Config;
use crate::config::flags::Kind;

/// The versions of the toolchains that the end-to-end tests use.
pub const LLVM_VERSIONS: [u32; 3] = [15, 19, 22];

/// What a toolchain with this version of LLVM would answer. It lies in the package, in `rocm`.
pub fn capabilities(config: &Config, llvm: u32) -> Capabilities {
    let root = config.package.dir.join("rocm");
    let toolchain = Toolchain {
        include_dir: root.join("include"),
        compiler: root.join("bin/clang++"),
        chosen_by: Default::default(),
        displaced_compiler: None,
        device_libs: root.join("bitcode"),
        version: match llvm {
            ..19 => Version(5, 2, 0),
            19..22 => Version(6, 3, 0),
            22.. => Version(7, 2, 0),
        },
        lib_dir: Some(root.join("lib")),
        root,
    };
    let mut compiler = CompilerProbe {
        banner: format!("clang version {llvm}"),
        version: Version(llvm, 0, 0),
        archs: Vec::new(),
        frontend: toolchain.compiler.clone(),
        tools: BTreeSet::new(),
        system_includes: vec![toolchain.include_dir.clone()],
        new_driver: config.rdc && llvm >= 22,
        links: BTreeMap::new(),
        answers: Vec::new(),
    };
    for arch in &config.requested_archs {
        let mut start = words::owned(&["lld", "-flavor", "gnu", "-shared"]);
        start.push(format!("-plugin-opt=mcpu={}", arch.id.processor));
        let mut flags = config.all_flags();
        if flags.any(|flag| flag.kind == Kind::DeviceLto(Some("thin".into()))) {
            start.push("-plugin-opt=thinlto".into());
        }
        compiler.archs.push(arch.id.clone());
        compiler
            .links
            .insert(arch.id.clone(), LinkLine::new(&start, &[]));
    }
    let resolved = ResolvedPasses::verbatim(config, &compiler);
    let env = Env::from_pairs([("", ""); 0]);
    let (link_libs, warnings) = (Vec::new(), &mut Vec::new());
    let mut capabilities = Capabilities::gather(
        config, toolchain, compiler, resolved, link_libs, &env, warnings,
    )
    .unwrap();
    capabilities.read_sources(config).unwrap();
    capabilities
}
