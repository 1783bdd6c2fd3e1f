//! All that planning needs to know of the compiler, the machine and the sources. Every read of the
//! disk and every question to a tool that comes before the plan ends here.

use camino::Utf8PathBuf;

use super::host_runtimes::HostRuntimes;
use super::pch::leading_includes::{LeadingIncludes, Scanner, Search};
use super::probe::CompilerProbe;
use super::quirks::Quirks;
use super::resolved::{ResolvedPasses, named_files};
use super::{Toolchain, Version, identity, libraries, pass_flags, runtime};
use crate::base::digest::Digest;
use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::os;
use crate::config::Config;
use crate::config::export::Library;
use crate::config::flags::Flag;

pub struct Capabilities {
    pub toolchain: Toolchain,
    pub compiler: CompilerProbe,
    pub quirks: Quirks,
    pub resolved: ResolvedPasses,
    /// Those of clang's variables that are set, with their values.
    pub variables: Vec<(String, String)>,
    /// A hash of the tools and the environment.
    pub identity: Digest,
    /// Identifies the hip-build that is running.
    pub script_identity: Digest,
    pub runtime_version: Version,
    /// The libraries that the product needs.
    pub libraries: Vec<Library>,
    /// The files that LLVM options name.
    pub llvm_files: Vec<Utf8PathBuf>,
    /// The files that the device linker's options name.
    pub linker_files: Vec<Utf8PathBuf>,
    /// One for each HIP source.
    pub source_starts: Vec<SourceStart>,
    /// When `source_starts` were read, in nanoseconds since the epoch.
    pub sources_read_at: i64,
}

/// The includes that a source starts with, for each way in which its passes search for headers.
pub struct SourceStart(Vec<(Search, LeadingIncludes)>);

impl SourceStart {
    pub fn for_search(&self, search: &Search) -> Option<&LeadingIncludes> {
        let found = self.0.iter().find(|(known, _)| known == search);
        found.map(|(_, includes)| includes)
    }

    pub fn for_first_arch(&self) -> &LeadingIncludes {
        &self.0[0].1
    }
}

impl Capabilities {
    /// Completes what the compiler has said.
    pub fn gather(
        config: &Config,
        toolchain: Toolchain,
        compiler: CompilerProbe,
        resolved: ResolvedPasses,
        link_libs: Vec<Library>,
        env: &Env,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let package = &config.package;
        let variables = identity::read_variables(env)?;
        let openmp = resolved.openmp_runtime.as_ref();
        let host = HostRuntimes::find(config, &toolchain, &compiler, &resolved, env, warnings)?;
        let llvm_options = config.all_flags().filter_map(Flag::llvm_option);
        let llvm_options: Vec<String> = llvm_options.map(str::to_owned).collect();
        let linker_options = config.all_flags().filter_map(Flag::linker_option);
        let mut linker_options: Vec<String> = linker_options.map(str::to_owned).collect();
        for line in compiler.links.values() {
            linker_options.extend(line.options());
        }
        Ok(Self {
            quirks: Quirks::of(compiler.version),
            identity: identity::of_compiler(&compiler, &resolved, &variables, config, &toolchain),
            script_identity: identity::of_build_script(),
            runtime_version: runtime::version(&toolchain),
            libraries: libraries::find(config, &toolchain, openmp, host, link_libs, warnings),
            sources_read_at: 0,
            source_starts: Vec::new(),
            llvm_files: named_files::existing(&llvm_options, &package.dir),
            linker_files: named_files::existing(&linker_options, &package.dir),
            resolved,
            variables,
            toolchain,
            compiler,
        })
    }

    /// Fills in `source_starts`, once the generated headers exist.
    pub fn read_sources(&mut self, config: &Config) -> Result<()> {
        self.sources_read_at = os::now();
        self.source_starts = read_source_starts(config, &self.compiler, &self.resolved)?;
        Ok(())
    }
}

fn read_source_starts(
    config: &Config,
    compiler: &CompilerProbe,
    resolved: &ResolvedPasses,
) -> Result<Vec<SourceStart>> {
    let named = config.precompile_headers.iter();
    let named: Vec<Utf8PathBuf> = named.map(|header| header.value.clone()).collect();
    let mut scanner = Scanner::new(&config.package.dir, &named);
    let mut starts = Vec::new();
    for source in config.hip_sources() {
        let mut start = SourceStart(Vec::new());
        for arch in compiler.archs.iter().map(Some).chain([None]) {
            let flags = pass_flags::for_pass(config, Some(source), arch)?;
            let search = &resolved.hip(&flags, arch).project_search;
            if start.for_search(search).is_none() {
                let includes =
                    scanner.leading_includes(&config.package.argument(&source.path), search);
                start.0.push((search.clone(), includes));
            }
        }
        starts.push(start);
    }
    Ok(starts)
}
