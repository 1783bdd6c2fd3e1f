//! Chooses the flags of each host source, and asks its compiler what they have it read and write.
//!
//! The unit's flags were written for HIP. A host source gets those that its compiler takes without
//! a word, and all those of an override that has only host sources.

use std::collections::BTreeMap;
use std::sync::Arc;

use camino::Utf8PathBuf;

use super::compiler::{HostCompiler, keep_out_of_package, variable_of};
use super::sieve::{Outcomes, Sieve};
use super::trial::{Trial, language_word};
use crate::base::digest::Digest;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::os;
use crate::config::Config;
use crate::config::flags::{Flag, Kind, Scope, SearchList};
use crate::config::settings::Origin;
use crate::config::sources::{Language, Source};
use crate::graph::command::Command;
use crate::graph::search::SearchPath;
use crate::toolchain::driver::DriverCommands;
use crate::toolchain::pass_flags::{self, DEFAULT, DEFAULT_STANDARD};
use crate::toolchain::resolved::named_files;
use crate::toolchain::{Toolchain, cures, flags, tool_identity};

/// Without it, GCC may list a system header with its links resolved, and they would not be tracked.
const KEEP_LINKS: &str = "-fno-canonical-system-headers";

/// How one host source is compiled.
pub struct HostPass {
    /// With no flags yet.
    pub command: Command,
    pub flags: Vec<Flag>,
    /// What follows the source, where an editor that has another compiler does not see it.
    pub last_flag: Option<&'static str>,
    /// The value of `-x`.
    pub language: &'static str,
    pub search: Arc<SearchPath>,
    /// What its options name.
    pub named_files: Vec<Utf8PathBuf>,
    pub writes_side_files: bool,
    /// A hash of the compiler, and of what it has learnt of this machine.
    pub identity: Digest,
}

#[derive(Default)]
pub struct HostPasses {
    /// By the source's label.
    by_source: BTreeMap<String, Arc<HostPass>>,
    /// The program for each language.
    pub compilers: BTreeMap<Language, Utf8PathBuf>,
}

impl HostPasses {
    /// What was learnt before an error stays in `self`, so that its cure can be watched for.
    pub fn ask(
        &mut self,
        config: &Config,
        toolchain: &Toolchain,
        env: &Env,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let mut outcomes = Outcomes::default();
        for language in [Language::HostC, Language::HostCxx] {
            let mut sources = config.host_sources().filter(|it| it.language == language);
            let Some(first) = sources.next() else {
                continue;
            };
            let compiler = HostCompiler::find(language, &config.package, env);
            let compiler = compiler.map_err(|error| error.at(&first.origin))?;
            self.compilers.insert(language, compiler.path.clone());
            let mut asker = Asker {
                config,
                toolchain,
                compiler: &compiler,
                sieve: Sieve::new(&compiler, toolchain, &config.package, &mut outcomes),
                passes: BTreeMap::new(),
            };
            for source in [first].into_iter().chain(sources) {
                self.by_source
                    .insert(source.label.clone(), asker.pass_of(source)?);
            }
        }
        warnings.extend(config.all_flags().filter_map(|it| outcomes.warning_for(it)));
        Ok(())
    }

    pub fn of(&self, source: &Source) -> &HostPass {
        &self.by_source[&source.label]
    }
}

struct Asker<'a> {
    config: &'a Config,
    toolchain: &'a Toolchain,
    compiler: &'a HostCompiler,
    sieve: Sieve<'a>,
    passes: BTreeMap<Vec<Kind>, Arc<HostPass>>,
}

impl Asker<'_> {
    fn pass_of(&mut self, source: &Source) -> Result<Arc<HostPass>> {
        let flags = self.flags_of(source)?;
        let kinds = flags::kinds(&flags);
        if let Some(pass) = self.passes.get(&kinds) {
            return Ok(pass.clone());
        }
        let pass = Arc::new(self.examine(flags)?);
        self.passes.insert(kinds, pass.clone());
        Ok(pass)
    }

    /// From weakest to strongest: cc's, ours, the unit's, the environment's, overrides.
    fn flags_of(&mut self, source: &Source) -> Result<Vec<Flag>> {
        let config = self.config;
        let mut flags = [&self.compiler.defaults[..], &self.own_defaults()].concat();
        self.add_layer(&mut flags, &config.flags, false)?;
        flags.extend_from_slice(&self.compiler.from_environment);
        for entry in &config.overrides {
            if entry.applies(Some(source), None) {
                self.add_layer(&mut flags, &entry.flags, entry.is_for_host_sources)?;
            }
        }
        // hip-build renames symbols in the object, so that must be machine code. A wrapper or a
        // response file may have `-flto` too.
        flags.push(other("-fno-lto"));
        Ok(flags)
    }

    fn own_defaults(&self) -> Vec<Flag> {
        // One of the compiler's own folders must keep its place, and a cross compiler has others.
        let is_system = self.toolchain.root == "/usr";
        let list = if is_system {
            SearchList::AfterSystem
        } else {
            SearchList::System
        };
        let mut flags = vec![
            ours(Kind::SearchDir(
                list,
                self.toolchain.include_dir.to_string(),
            )),
            ours(Kind::Define("__HIP_PLATFORM_AMD__".into())),
        ];
        if self.compiler.language.is_c() {
            flags.extend(pass_flags::c_standard(self.config));
        } else {
            flags.push(ours(Kind::Standard(DEFAULT_STANDARD.into())));
        }
        flags
    }

    fn add_layer(&mut self, flags: &mut Vec<Flag>, layer: &[Flag], takes_all: bool) -> Result<()> {
        let is_for_compiler = |flag: &&Flag| match &flag.kind {
            Kind::Define(_) | Kind::SearchDir(..) | Kind::ForceInclude(_) => true,
            Kind::OptLevel(_) | Kind::DebugInfo | Kind::Other(_) => true,
            Kind::Standard(name) => name.contains("++") != self.compiler.language.is_c(),
            _ => false,
        };
        let for_host = layer.iter().filter(|flag| flag.reaches(None));
        let mut chosen: Vec<Flag> = for_host.filter(is_for_compiler).cloned().collect();
        chosen.iter_mut().for_each(keep_out_of_package);
        if !takes_all {
            chosen = self.sieve.sift(flags, chosen)?;
        }
        pass_flags::add_layer(flags, &chosen, None, self.config)
    }

    fn examine(&mut self, flags: Vec<Flag>) -> Result<HostPass> {
        let (compiler, package) = (self.compiler, &self.config.package);
        if let Some(flag) = flags::find_other(&flags, &["-Wp,-M"]) {
            return Err(
                Error::new("a flag has every compile list its headers in one file")
                    .at(&flag.origin)
                    .help(cures::OWN_DEPFILE),
            );
        }
        let mut search = SearchPath::default();
        let mut tried = Vec::new();
        for flag in &flags {
            match &flag.kind {
                Kind::ForceInclude(name) => search.tried_first.push(name.into()),
                _ => tried.push(flag.clone()),
            }
        }
        let trial = Trial::run(compiler, &tried, &["-v"], package)?;
        if !trial.succeeded {
            return Err(self.refusal(&tried)?);
        }
        search.dirs = trial.search_dirs();
        let mut words = compiler.command.tool.fixed_args.clone();
        words.extend(tried.iter().flat_map(flags::words));
        let mut named_files = named_files::existing(&words, &package.dir);
        named_files.extend(DriverCommands::parse(&trial.log).config_files);

        let mut facts = vec![tool_identity::of(&compiler.path)];
        facts.extend(trial.versions().map(str::to_owned));
        if words.iter().any(|word| word.ends_with("=native")) {
            facts.extend(os::cpu_description());
        }
        Ok(HostPass {
            command: compiler.command.clone(),
            flags,
            last_flag: self.sieve.takes(&other(KEEP_LINKS))?.then_some(KEEP_LINKS),
            language: language_word(compiler),
            search: Arc::new(search),
            named_files,
            writes_side_files: trial.wrote_side_files,
            identity: Digest::of_list(facts),
        })
    }

    fn refusal(&self, flags: &[Flag]) -> Result<Error> {
        let compiler = self.compiler;
        let log = Trial::run(compiler, flags, &[], &self.config.package)?.log;
        let error = Error::new(format!("{} refuses the flags", compiler.describe())).after(&log);
        let variable = variable_of(compiler.language);
        let error = cures::point_at_flags(error, &log, flags.iter());
        Ok(error.help(format!("{variable} chooses that compiler")))
    }
}

fn ours(kind: Kind) -> Flag {
    Flag::new(kind, Scope::Host, &Origin::new(DEFAULT))
}

fn other(word: &str) -> Flag {
    ours(Kind::Other(vec![word.into()]))
}
