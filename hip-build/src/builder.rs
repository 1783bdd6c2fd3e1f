//! The builder. It collects settings: `config` checks them, and `pipeline` builds them.

use std::ffi::OsStr;
use std::io::Write;
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::fsutil;
use crate::cargo::directives::Directives;
use crate::config::conditional::ArchCounts;
use crate::config::features::Profile;
use crate::config::package::Package;
use crate::config::settings::{Given, Lto, Origin, Output, OverrideSettings, Rank, Settings};
use crate::config::{self, Preprocessing, manifest};
use crate::pipeline::Unit;
use crate::toolchain::Toolchain;
use crate::toolchain::find::Finder;
use crate::toolchain::{gpus, known_archs};

/// The name of the unit that [`build`](crate::build) makes, unless the manifest has a `name`.
const DEFAULT_NAME: &str = "kernels";

/// The line of the build script that made the call.
#[track_caller]
fn caller(method: &str) -> Origin {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    let rank = Rank::Call(CALLS.fetch_add(1, Ordering::Relaxed));
    Origin::ranked(format_args!("{}, {method}", Location::caller()), rank)
}

/// Methods that add one word to a list.
macro_rules! adders {
    ($($(#[$doc:meta])* $method:ident => $($field:ident).+;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method(&mut self, value: impl AsRef<OsStr>) -> &mut Self {
            let given = text(value.as_ref(), caller(stringify!($method)), &mut self.problem);
            self.settings.$($field).+.push(given);
            self
        }
    )*};
}

/// Methods that call an adder for each item.
macro_rules! repeaters {
    ($($method:ident => $adder:ident, $key:literal;)*) => {$(
        #[doc = concat!(
            "Calls [`", stringify!($adder), "`](Self::", stringify!($adder), ") for each item."
        )]
        #[track_caller]
        pub fn $method(
            &mut self,
            values: impl IntoIterator<Item = impl AsRef<OsStr>>,
        ) -> &mut Self {
            let mut values = values.into_iter().peekable();
            if values.peek().is_none() {
                let key = caller(stringify!($method)).gives($key.to_owned());
                self.settings.empty_lists.push(key);
            }
            for value in values {
                self.$adder(value);
            }
            self
        }
    )*};
}

/// Methods that replace a value.
macro_rules! setters {
    ($($(#[$doc:meta])* $method:ident: $type:ty;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method(&mut self, value: $type) -> &mut Self {
            self.settings.$method = Some(caller(stringify!($method)).gives(value));
            self
        }
    )*};
}

/// The methods that a unit and an override share.
macro_rules! tuning_methods {
    () => {
        adders! {
            /// Adds a flag for the device and the host passes. Make one call for each word.
            /// `-mllvm`, `-Xoffload-linker` and `-Xarch_*` are routed to the steps that need them.
            flag => tuning.flags;
            /// Adds a flag for the device passes only.
            device_flag => tuning.device_flags;
            /// Adds a flag for the host pass only.
            host_flag => tuning.host_flags;
            /// Adds an LLVM option, such as `-amdgpu-kernarg-preload-count=16`, to the device
            /// compile and link.
            mllvm => tuning.mllvm;
        }

        repeaters! {
            flags => flag, "flags";
        }

        /// Defines a macro, with a value or with `None`.
        #[track_caller]
        pub fn define<'a>(&mut self, name: &str, value: impl Into<Option<&'a str>>) -> &mut Self {
            let text = match value.into() {
                Some(value) => format!("{name}={value}"),
                None => name.to_owned(),
            };
            self.settings.tuning.define(caller("define").gives(text));
            self
        }

        /// Takes away a macro that earlier settings define, as `NAME = false` does.
        #[track_caller]
        pub fn undefine(&mut self, name: &str) -> &mut Self {
            let name = caller("undefine").gives(name.to_owned());
            self.settings.tuning.undefine(name);
            self
        }

        /// Sets the optimisation level of device code, whose default is 3 in every cargo profile.
        /// Host code follows the profile.
        #[track_caller]
        pub fn opt_level(&mut self, level: u32) -> &mut Self {
            self.settings.tuning.opt_level = Some(caller("opt_level").gives(level.to_string()));
            self
        }
    };
}

/// Converts an argument. If it is not UTF-8, the error goes in `problem`, unless one is there.
fn text(value: &OsStr, origin: Origin, problem: &mut Option<Error>) -> Given {
    if let Err(error) = fsutil::utf8(Path::new(value)) {
        problem.get_or_insert(error.at(&origin));
    }
    origin.gives(value.to_string_lossy().into_owned())
}

/// The settings of one *unit*: a set of sources that becomes one library or one module.
///
/// Each method stands for the key of the same name in `[package.metadata.hip]`. Relative paths
/// start at the folder that holds `Cargo.toml`. Mistakes are reported by
/// [`compile`](Self::compile), with the line that made them.
#[derive(Clone, Debug, Default)]
pub struct Build {
    settings: Settings,
    /// The first mistake. Methods cannot fail, so compiling reports it.
    problem: Option<Error>,
}

impl Build {
    /// A unit with default settings. The manifest is not read.
    pub fn new() -> Self {
        Self::default()
    }

    /// A unit with the settings in `[package.metadata.hip]`, and in its tables for this build's
    /// profile and features. Further calls add to its lists and replace its values, whether a key
    /// gave those or a flag such as `-fgpu-rdc`.
    pub fn from_manifest() -> Self {
        let env = Env::of_process();
        match Package::manifest_path(&env).and_then(|path| manifest::read(&path, &env)) {
            Ok(settings) => Self {
                settings,
                problem: None,
            },
            Err(error) => Self {
                settings: Settings::default(),
                problem: Some(error),
            },
        }
    }

    adders! {
        /// Adds a source, which is compiled as HIP whatever its extension.
        file => files;
        /// Adds the sources that match a pattern such as `kernels/**/*.hip`.
        glob => globs;
        /// Leaves out a source, a folder, or the sources that match a pattern.
        exclude => exclude;
        /// Adds a plain C or C++ source, a folder or a pattern. The compiler that the `cc` crate
        /// would use builds it into the same library.
        host_source => host_sources;
        /// Adds a C or C++ source, or a pattern, to compile for OpenMP target offload.
        openmp_source => openmp_sources;
        /// Adds a file, a folder or a pattern that compiles read in a way that no tool reports. A
        /// change to it compiles the unit again.
        extra_input => extra_inputs;
        /// Adds a GPU architecture, such as `gfx90a` or `gfx942:xnack-`. `HIP_OFFLOAD_ARCH`
        /// replaces these.
        arch => archs;
        /// Adds an architecture that is built only if the compiler knows it.
        optional_arch => optional_archs;
        /// Adds a pattern, such as `gfx9*`, to the architectures that the code supports. Others are
        /// left out.
        supported_arch => supported_archs;
        /// Adds a folder to the include path. A crate with `links` also offers it to its
        /// dependents.
        include => include;
        /// Adds the include path offered by the dependency with this `links` name.
        include_from => include_from;
        /// Includes a header before the first line of every source.
        force_include => force_include;
        /// Allows a header that sources start with to be precompiled even though it defines
        /// functions. That can hide one kind of error in those functions, which `cargo hip verify`
        /// finds.
        precompile_header => precompile_headers;
        /// Adds an argument to the device link.
        offload_linker => offload_linker;
        /// Links a library, such as `rocblas` or `static=ours`.
        link_lib => link_libs;
        /// Adds a folder in which to look for libraries, before the toolchain's prefix.
        link_search => link_search;
        /// Adds a prebuilt RDC object, an archive of them or a file of bitcode, or a pattern. Its
        /// device code joins each architecture's link, and its host code joins the library.
        device_lib => device_libs;
        /// Experimental: adds a `no_std` Rust crate, by its folder or its name as a dependency.
        /// Kernels call its `#[no_mangle] extern "C"` functions through a header of its name.
        device_crate => device_crates;
        /// Adds a cargo feature without which the unit compiles nothing, and needs no toolchain.
        required_feature => required_features;
        /// Joins the device code of the dependency with this `links` name to the unit's RDC link.
        import => import;
        /// Allows a kernel or variable that host code registers to be missing for some
        /// architectures.
        arch_specific => arch_specific;
        /// Adds a macro or a `constexpr` value, such as `tune::BLOCK`, to the bindings as a Rust
        /// constant.
        bindings_constant => bindings_constants;
        /// Adds a derive, such as `bytemuck::Pod`, to each generated type that can have it.
        bindings_derive => bindings_derive;
    }

    repeaters! {
        files => file, "sources";
        host_sources => host_source, "host-sources";
        archs => arch, "archs";
        includes => include, "include";
    }

    tuning_methods!();

    setters! {
        /// Lets device code use functions and variables from other files (relocatable device code).
        rdc: bool;
        /// Chooses between a linked library and modules to load at run time.
        output: Output;
        /// For a module, also writes each architecture's bare code object.
        code_objects: bool;
        /// Generates a typed Rust launcher for each kernel, in `$OUT_DIR/<name>.rs`.
        bindings: bool;
        /// Gives a pointer to a union, or to a struct with a base class, that type in place of
        /// `c_void`.
        bindings_typed_pointers: bool;
        /// Adds debug information to device code.
        debug: bool;
        /// Chooses how an RDC link optimises across files.
        lto: Lto;
        /// With `false`, kernels do not assume that the grid is a multiple of the block size.
        uniform_block: bool;
        /// Sets the wavefront size, 32 or 64, on the architectures that have both.
        wavefront_size: u32;
        /// Sets the code object version.
        code_object_version: u32;
        /// Compresses the device code. Loading it needs ROCm 6.2.
        compress: bool;
        /// With `false`, no headers are precompiled.
        precompile: bool;
        /// Offers the unit's RDC device code and headers to dependents. The package needs a `links`
        /// name.
        export: bool;
    }

    /// Sets the C++ standard. The default is `c++17`.
    #[track_caller]
    pub fn std(&mut self, standard: &str) -> &mut Self {
        self.settings.std = Some(caller("std").gives(standard.to_owned()));
        self
    }

    /// Sets the standard of C sources. The default is the compiler's.
    #[track_caller]
    pub fn c_std(&mut self, standard: &str) -> &mut Self {
        self.settings.c_std = Some(caller("c_std").gives(standard.to_owned()));
        self
    }

    /// Calls `configure` if this cargo feature is on. It is a mistake to name a feature that the
    /// package lacks.
    #[track_caller]
    pub fn feature(
        &mut self,
        name: &str,
        configure: impl FnOnce(&mut Self) -> &mut Self,
    ) -> &mut Self {
        let name = caller("feature").gives(name.to_owned());
        match manifest::has_features(&[name], &Env::of_process()) {
            Ok(true) => _ = configure(self),
            Ok(false) => {}
            Err(error) => _ = self.problem.get_or_insert(error),
        }
        self
    }

    /// Calls `configure` if cargo's profile is `"dev"` or `"release"`, whichever is named, or
    /// inherits from it. In `"dev"`, the architectures that it adds replace the earlier ones.
    #[track_caller]
    pub fn profile(
        &mut self,
        name: &str,
        configure: impl FnOnce(&mut Self) -> &mut Self,
    ) -> &mut Self {
        let named = Profile::named(&caller("profile").gives(name.to_owned()));
        match (named, Profile::of_build(&Env::of_process())) {
            (Ok(named), Ok(current)) if named == current => {
                let earlier = ArchCounts::of(&self.settings);
                configure(self);
                earlier.give_way(named, &mut self.settings);
            }
            (Err(error), _) | (_, Err(error)) => _ = self.problem.get_or_insert(error),
            _ => {}
        }
        self
    }

    /// Names a copy of the bindings in the package, for builds with no compiler, as on docs.rs. A
    /// real build warns when it is out of date, and says how to renew it.
    #[track_caller]
    pub fn bindings_snapshot(&mut self, path: impl AsRef<OsStr>) -> &mut Self {
        let origin = caller("bindings_snapshot");
        self.settings.bindings_snapshot = Some(text(path.as_ref(), origin, &mut self.problem));
        self
    }

    /// Has the bindings use a Rust type of your choice, such as `half::f16`, for a C++ type. Its
    /// size and alignment are asserted at compile time.
    #[track_caller]
    pub fn bindings_type(&mut self, cpp_name: &str, rust_type: &str) -> &mut Self {
        let origin = caller("bindings_type");
        let entry = [cpp_name, rust_type].map(|text| origin.gives(text.to_owned()));
        self.settings.bindings_types.push(entry.into());
        self
    }

    /// Adds settings for some files or architectures. Of two overrides that set one thing, the
    /// later wins.
    pub fn add_override(&mut self, entry: &Override) -> &mut Self {
        if self.problem.is_none() {
            self.problem = entry.problem.clone();
        }
        self.settings.overrides.push(entry.settings.clone());
        self
    }

    /// Builds the unit and tells cargo to link it. On failure, prints the error and ends the build
    /// script.
    #[track_caller]
    pub fn compile(&self, name: &str) {
        self.compile_or_exit(&caller("compile").gives(name.to_owned()));
    }

    /// As [`compile`](Self::compile), but returns the error, so that the script can go on without
    /// GPU code.
    #[track_caller]
    pub fn try_compile(&self, name: &str) -> Result<(), Error> {
        self.run(&caller("try_compile").gives(name.to_owned()), true)
    }

    /// The toolchain that [`compile`](Self::compile) would use, for bindgen for instance.
    pub fn toolchain(&self) -> Result<Toolchain, Error> {
        ask(|env, package| Finder::new(env, Some(package.work_dir())).toolchain(&package.target))
    }

    /// The architectures that [`compile`](Self::compile) would build for.
    pub fn resolved_archs(&self) -> Result<Vec<String>, Error> {
        let (settings, toolchain) = (self.checked_settings()?, self.toolchain()?);
        ask(|env, package| {
            fsutil::create_dir(&package.work_dir())?;
            let requested = config::resolve_archs(settings, &package.dir, env, &gpus::local)?;
            let archs = known_archs::filter(requested, &toolchain, &package.work_dir())?;
            Ok(archs.iter().map(|arch| arch.id.to_string()).collect())
        })
    }

    /// The include folders that all host code gets, as absolute paths in the order in which they
    /// are searched. HIP's own is in [`toolchain`](Self::toolchain), and not among them.
    pub fn resolved_includes(&self) -> Result<Vec<PathBuf>, Error> {
        let includes = self.preprocessing()?.includes;
        Ok(includes.into_iter().map(PathBuf::from).collect())
    }

    /// The macros that all host code gets, each with its value unless it has none.
    pub fn resolved_defines(&self) -> Result<Vec<(String, Option<String>)>, Error> {
        Ok(self.preprocessing()?.defines)
    }

    fn preprocessing(&self) -> Result<Preprocessing> {
        let settings = self.checked_settings()?;
        ask(|env, package| Preprocessing::of(settings, package, env))
    }

    /// As [`compile`](Self::compile), under the name that the manifest gives.
    pub(crate) fn compile_as_named(&self) {
        let default = Origin::new("the default").gives(DEFAULT_NAME.to_owned());
        self.compile_or_exit(self.settings.name.as_ref().unwrap_or(&default));
    }

    fn checked_settings(&self) -> Result<&Settings> {
        match &self.problem {
            Some(error) => Err(error.clone()),
            None => Ok(&self.settings),
        }
    }

    fn compile_or_exit(&self, name: &Given) {
        if let Err(error) = self.run(name, false) {
            // `eprintln!` would panic if cargo has died.
            let _ = writeln!(std::io::stderr(), "{}", error.report());
            std::process::exit(1);
        }
    }

    fn run(&self, name: &Given, goes_on_after_failure: bool) -> Result<()> {
        Unit::new(name, &Env::of_process())?.build(self.checked_settings(), goes_on_after_failure)
    }
}

/// Answers a question about the build, and has cargo watch the variables that the answer came from.
fn ask<T>(question: impl FnOnce(&Env, &Package) -> Result<T>) -> Result<T> {
    let env = Env::of_process();
    let answer = question(&env, &Package::read(&env)?);
    let mut directives = Directives::default();
    directives.watch_variables(&env)?;
    directives.print();
    answer
}

/// Settings for some of a unit's files or architectures, as in `[[package.metadata.hip.override]]`.
///
/// ```no_run
/// use hip_build::{Build, Override};
///
/// Build::from_manifest()
///     .add_override(Override::new().file("kernels/ntt.hip").arch("gfx942").define("TILE", "64"))
///     .compile("kernels");
/// ```
#[derive(Clone, Debug)]
pub struct Override {
    settings: OverrideSettings,
    problem: Option<Error>,
}

impl Override {
    /// An override for every file and architecture, until it is narrowed.
    #[track_caller]
    pub fn new() -> Self {
        Self {
            settings: OverrideSettings::new(caller("Override::new")),
            problem: None,
        }
    }

    adders! {
        /// Adds a source, or a pattern, that it applies to.
        file => files;
        /// Adds an architecture, or a pattern, that it applies to. It then reaches device passes
        /// only.
        arch => archs;
    }

    tuning_methods!();
}

impl Default for Override {
    #[track_caller]
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::folder_with;
    use crate::config::{Config, keys, testing};
    use crate::toolchain::flags;

    /// A key with a value, and the call that must mean the same.
    struct Example<B> {
        line: &'static str,
        method: &'static str,
        call: fn(&mut B) -> &mut B,
    }

    impl<B> Example<B> {
        fn key(&self) -> &'static str {
            self.line.split_once(" = ").unwrap().0
        }
    }

    macro_rules! examples {
        ($($line:literal => $method:ident($($argument:expr),*),)*) => {
            vec![$(Example {
                line: $line,
                method: stringify!($method),
                call: |builder| builder.$method($($argument),*),
            }),*]
        };
    }

    /// `name` has no example, since it is the argument of `compile`. `features` needs a package
    /// that has some, so it is left to the end-to-end tests.
    fn unit_examples() -> Vec<Example<Build>> {
        examples! {
            "sources = ['x']" => glob("x"),
            "exclude = ['x']" => exclude("x"),
            "host-sources = ['x']" => host_source("x"),
            "required-features = ['x']" => required_feature("x"),
            "link-search = ['x']" => link_search("x"),
            "device-libs = ['x']" => device_lib("x"),
            "device-crates = ['x']" => device_crate("x"),
            "c-std = 'x'" => c_std("x"),
            "profile = { dev = { std = 'x' } }" => profile("dev", |it| it.std("x")),
            "openmp-sources = ['x']" => openmp_source("x"),
            "extra-inputs = ['x']" => extra_input("x"),
            "archs = ['x']" => arch("x"),
            "optional-archs = ['x']" => optional_arch("x"),
            "supported-archs = ['x']" => supported_arch("x"),
            "rdc = true" => rdc(true),
            "output = 'module'" => output(Output::Module),
            "code-objects = true" => code_objects(true),
            "bindings = true" => bindings(true),
            "bindings-snapshot = 'x'" => bindings_snapshot("x"),
            "bindings-constants = ['x']" => bindings_constant("x"),
            "bindings-derive = ['x']" => bindings_derive("x"),
            "bindings-types = { x = 'y' }" => bindings_type("x", "y"),
            "bindings-typed-pointers = true" => bindings_typed_pointers(true),
            "include = ['x']" => include("x"),
            "include-from = ['x']" => include_from("x"),
            "force-include = ['x']" => force_include("x"),
            "defines = { X = 1 }" => define("X", "1"),
            "defines = { X = true }" => define("X", None),
            "defines = { X = false }" => undefine("X"),
            "flags = ['x']" => flag("x"),
            "device-flags = ['x']" => device_flag("x"),
            "host-flags = ['x']" => host_flag("x"),
            "mllvm = ['x']" => mllvm("x"),
            "offload-linker = ['x']" => offload_linker("x"),
            "link-libs = ['x']" => link_lib("x"),
            "std = 'x'" => std("x"),
            "opt-level = 1" => opt_level(1),
            "debug = true" => debug(true),
            "lto = 'thin'" => lto(Lto::Thin),
            "uniform-block = false" => uniform_block(false),
            "wavefront-size = 64" => wavefront_size(64),
            "code-object-version = 5" => code_object_version(5),
            "compress = true" => compress(true),
            "precompile = false" => precompile(false),
            "precompile = ['x']" => precompile_header("x"),
            "export = true" => export(true),
            "import = ['x']" => import("x"),
            "arch-specific = ['x']" => arch_specific("x"),
            "override = [{}]" => add_override(&Override::new()),
        }
    }

    fn override_examples() -> Vec<Example<Override>> {
        examples! {
            "files = ['x']" => file("x"),
            "archs = ['x']" => arch("x"),
            "defines = { X = 'y' }" => define("X", "y"),
            "flags = ['x']" => flag("x"),
            "device-flags = ['x']" => device_flag("x"),
            "host-flags = ['x']" => host_flag("x"),
            "mllvm = ['x']" => mllvm("x"),
            "opt-level = '1'" => opt_level(1),
        }
    }

    fn sorted(mut keys: Vec<&str>) -> Vec<&str> {
        keys.sort();
        keys
    }

    /// The settings as text, without the places where they were given.
    fn without_origins(mut settings: Settings) -> Vec<String> {
        settings.keep_default_sources = false;
        format!("{settings:#?}")
            .lines()
            .filter(|line| !line.contains("Cargo.toml:") && !line.contains(file!()))
            .map(str::to_owned)
            .collect()
    }

    #[track_caller]
    fn assert_same_settings(manifest_table: &str, build: Build) {
        let from_manifest = without_origins(testing::settings(manifest_table).unwrap());
        assert_ne!(from_manifest, without_origins(Settings::default()));
        assert_eq!(from_manifest, without_origins(build.settings));
    }

    #[test]
    fn every_key_has_a_method_that_does_the_same() {
        let mut covered = vec!["name", "features"];
        for example in unit_examples() {
            let mut build = Build::new();
            (example.call)(&mut build);
            assert_same_settings(example.line, build);
            covered.push(example.key());
        }
        covered.dedup();
        assert_eq!(sorted(covered), sorted(keys::unit_key_names()));
    }

    #[test]
    fn every_key_of_an_override_has_a_method_that_does_the_same() {
        let mut covered = Vec::new();
        for example in override_examples() {
            let mut build = Build::new();
            build.add_override((example.call)(&mut Override::new()));
            assert_same_settings(&format!("override = [{{ {} }}]", example.line), build);
            covered.push(example.key());
        }
        assert_eq!(sorted(covered), sorted(keys::override_key_names()));
    }

    #[test]
    fn the_manual_lists_every_key_with_its_method() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/settings.md");
        let manual = std::fs::read_to_string(path).unwrap();
        let section = |title: &str| {
            let mut sections = manual.split("\n## ");
            sections.find(|text| text.starts_with(title)).unwrap()
        };

        let mut rows = Vec::new();
        for line in section("Keys").lines() {
            let cells: Vec<&str> = line.split(" | ").collect();
            if let (Some(key), Some(methods)) = (cells[0].strip_prefix("| `"), cells.get(2)) {
                rows.push((key.trim_end_matches('`'), *methods));
            }
        }
        let documented = rows.iter().map(|(key, _)| *key).collect();
        assert_eq!(sorted(documented), sorted(keys::unit_key_names()));
        for example in unit_examples() {
            let (key, methods) = rows.iter().find(|(key, _)| *key == example.key()).unwrap();
            assert!(methods.contains(&format!("`{}`", example.method)), "{key}");
        }
        for key in keys::override_key_names() {
            assert!(section("Overrides").contains(&format!("`{key}`")), "{key}");
        }
    }

    fn starting_from(manifest_table: &str) -> Build {
        Build {
            settings: testing::settings(manifest_table).unwrap(),
            problem: None,
        }
    }

    fn resolve(build: &Build, variables: &[(&str, &str)]) -> Config {
        let (config, warnings) = try_resolve(build, variables);
        assert_eq!(warnings, [""; 0]);
        config.unwrap()
    }

    fn try_resolve(build: &Build, variables: &[(&str, &str)]) -> (Result<Config>, Vec<String>) {
        let dir = folder_with(&["src/a.hip", "src/a.h", "vendor/b.cu", "vendor/c.cu"]);
        let mut warnings = Vec::new();
        let config = testing::resolve_settings(&dir, &build.settings, variables, &mut warnings);
        (config, warnings)
    }

    fn labels(build: &Build) -> Vec<String> {
        let sources = resolve(build, &[]).sources.into_iter();
        sources.map(|source| source.label).collect()
    }

    fn archs(config: &Config) -> Vec<String> {
        let archs = config.requested_archs.iter();
        archs.map(|arch| arch.id.to_string()).collect()
    }

    #[test]
    fn calls_add_to_the_manifests_lists_and_replace_its_values() {
        let mut build = starting_from("archs = ['gfx90a']\nrdc = true\nbindings = true");
        let config = resolve(build.arch("gfx942").rdc(false), &[]);
        assert_eq!(archs(&config), ["gfx90a", "gfx942"]);
        assert!(!config.rdc && config.bindings);
    }

    #[test]
    fn the_environment_wins_over_both() {
        let mut build = starting_from("archs = ['gfx90a']");
        build.arch("gfx942").rdc(false).precompile(true);
        let variables = [
            ("GPU_TARGETS", "gfx1100"),
            ("HIPFLAGS", "-fgpu-rdc"),
            ("HIP_BUILD_PRECOMPILE", "0"),
        ];
        let config = resolve(&build, &variables);
        assert_eq!(archs(&config), ["gfx1100"]);
        assert!(config.rdc && !config.precompile);
    }

    #[test]
    fn a_file_joins_the_default_sources_only_after_from_manifest() {
        let both = ["src/a.hip", "vendor/b.cu"];
        assert_eq!(labels(starting_from("").file("vendor/b.cu")), both);
        assert_eq!(labels(starting_from("").files([""; 0])), both[..1]);
        assert_eq!(labels(Build::new().file("vendor/b.cu")), both[1..]);
        assert_eq!(labels(Build::new().openmp_source("vendor/b.cu")), both[1..]);
        assert_eq!(labels(&Build::new()), both[..1]);

        let error = try_resolve(Build::new().files([""; 0]), &[]).0.err();
        let text = error.unwrap().to_string();
        assert!(text.contains(", files: the list is empty"), "{text}");
    }

    #[test]
    fn files_and_patterns_keep_the_order_of_their_calls() {
        let mut build = Build::new();
        build.file("vendor/c.cu").glob("src").file("vendor/b.cu");
        assert_eq!(labels(&build), ["vendor/c.cu", "src/a.hip", "vendor/b.cu"]);
    }

    #[test]
    fn a_call_replaces_what_an_earlier_flag_gave() {
        let table = "flags = ['-fgpu-rdc', '--offload-compress', '-std=c++20', '-O1', '-g', \
                     '-DN=1', '-mcode-object-version=4']";
        let mut build = starting_from(table);
        build.rdc(false).compress(false).std("c++23").opt_level(2);
        build.debug(false).define("N", "2").code_object_version(5);
        let config = resolve(&build, &[]);
        assert!(!config.rdc && config.compress.is_none());
        let words = |arch| {
            let flags = config.flags.iter().filter(|flag| flag.reaches(arch));
            flags.flat_map(flags::words).collect::<Vec<_>>().join(" ")
        };
        let device = words(Some(&config.requested_archs[0].id));
        assert_eq!(device, "-mcode-object-version=5 -std=c++23 -O2 -DN=2");
        assert_eq!(words(None), "-std=c++23 -DN=2 -O1 -g");

        assert!(!resolve(Build::new().flag("-fgpu-rdc").rdc(false), &[]).rdc);
        assert!(resolve(Build::new().rdc(false).flag("-fgpu-rdc"), &[]).rdc);
    }

    #[test]
    fn a_call_that_takes_back_an_earlier_setting_is_quiet() {
        let table = "sources = ['src', 'vendor/b.cu']\nprecompile = ['src/a.h']\n\
                     optional-archs = ['gfx942']\nhost-flags = ['-g']\ndefines = { N = 1 }";
        let mut build = starting_from(table);
        build.exclude("vendor").precompile(false).arch("gfx942");
        build.output(Output::Module).define("N", "2");
        assert_eq!(labels(&build), ["src/a.hip"]);
    }

    #[test]
    fn a_call_takes_back_files_that_an_exclusion_would_leave_it_without() {
        let mut build = starting_from("exclude = ['vendor']");
        assert_eq!(labels(build.glob("**/*.[hc][iu]*")), ["src/a.hip"]);
        assert_eq!(
            labels(build.file("vendor/b.cu")),
            ["src/a.hip", "vendor/b.cu"]
        );
    }

    #[test]
    fn a_call_that_an_earlier_setting_defeats_is_named() {
        for (build, phrase) in [
            (
                starting_from("precompile = false").precompile_header("src/a.h"),
                "is not precompiled",
            ),
            (Build::new().archs([""; 0]), "is empty"),
        ] {
            let (config, warnings) = try_resolve(build, &[]);
            assert!(config.is_ok() && warnings.len() == 1, "{warnings:?}");
            assert!(warnings[0].contains(phrase) && warnings[0].contains(file!()));
        }
    }
}
