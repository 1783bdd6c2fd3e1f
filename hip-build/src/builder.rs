//! The builder. It only collects settings: `unit` checks and builds them.

use std::ffi::OsStr;
use std::panic::Location;
use std::path::Path;

use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::fsutil;
use crate::cargo::directives::Directives;
use crate::config::package::Package;
use crate::config::settings::{Given, Lto, Origin, Output, OverrideSettings, Settings};
use crate::config::{self, manifest};
use crate::pipeline::Unit;
use crate::toolchain::Toolchain;
use crate::toolchain::find::Finder;
use crate::toolchain::probe;

/// The line of the build script that made the call.
#[track_caller]
fn caller(method: &str) -> Origin {
    Origin::new(format_args!("{}, {method}", Location::caller()))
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
    ($($method:ident => $adder:ident;)*) => {$(
        #[doc = concat!("Calls [`", stringify!($adder), "`](Self::", stringify!($adder), ") for each item.")]
        #[track_caller]
        pub fn $method(&mut self, values: impl IntoIterator<Item = impl AsRef<OsStr>>) -> &mut Self {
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
            /// Adds a flag for the device and the host passes. `-mllvm`, `-Xoffload-linker` and `-Xarch_*` go where
            /// they belong. Each word is a call of its own.
            flag => tuning.flags;
            /// Adds a flag for the device passes only.
            device_flag => tuning.device_flags;
            /// Adds a flag for the host pass only.
            host_flag => tuning.host_flags;
            /// Adds an LLVM option, such as `-amdgpu-kernarg-preload-count=16`, to the device compile and link.
            mllvm => tuning.mllvm;
        }

        repeaters! {
            flags => flag;
        }

        /// Defines a macro, with a value or with `None`.
        #[track_caller]
        pub fn define<'a>(&mut self, name: &str, value: impl Into<Option<&'a str>>) -> &mut Self {
            let define = value
                .into()
                .map_or(name.to_owned(), |value| format!("{name}={value}"));
            self.settings
                .tuning
                .defines
                .push(caller("define").gives(define));
            self
        }

        /// Sets the optimisation level of device code, which is 3 in every cargo profile. Host code follows the profile.
        #[track_caller]
        pub fn opt_level(&mut self, level: u32) -> &mut Self {
            self.settings.tuning.opt_level = Some(caller("opt_level").gives(level.to_string()));
            self
        }
    };
}

fn text(value: &OsStr, origin: Origin, problem: &mut Option<Error>) -> Given {
    if let Err(error) = fsutil::utf8(Path::new(value)) {
        problem.get_or_insert(error.at(&origin));
    }
    origin.gives(value.to_string_lossy().into_owned())
}

/// The settings of one *unit*: a set of sources that becomes one library or one module.
///
/// Each method stands for the key of the same name in `[package.metadata.hip]`. Relative paths start at the folder
/// that holds `Cargo.toml`. Mistakes are reported by [`compile`](Self::compile), with the line that made them.
#[derive(Clone, Debug, Default)]
pub struct Build {
    settings: Settings,
    problem: Option<Error>,
}

impl Build {
    /// A unit with default settings. The manifest is not read.
    pub fn new() -> Self {
        Self::default()
    }

    /// A unit with the settings in `[package.metadata.hip]`. Further calls add to its lists and replace its values.
    pub fn from_manifest() -> Self {
        match Package::manifest_path(&Env::of_process()).and_then(|path| manifest::read(&path)) {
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
        /// Adds a C or C++ source, or a pattern, to compile for OpenMP target offload.
        openmp_source => openmp_sources;
        /// Adds a GPU architecture, such as `gfx90a` or `gfx942:xnack-`. `HIP_OFFLOAD_ARCH` replaces these.
        arch => archs;
        /// Adds an architecture that is built only if the compiler knows it.
        optional_arch => optional_archs;
        /// Adds a pattern, such as `gfx9*`, to the architectures that the code supports. Others are left out.
        supported_arch => supported_archs;
        /// Adds a folder to the include path. A crate with `links` also offers it to its dependents.
        include => include;
        /// Adds the include path offered by the dependency with this `links` name.
        include_from => include_from;
        /// Includes a header before the first line of every source.
        force_include => force_include;
        /// Lets a header that sources start with be precompiled though it defines functions. That can hide one kind
        /// of error in those functions, which `cargo hip verify` finds.
        precompile_header => precompile_headers;
        /// Adds an argument to the device link.
        offload_linker => offload_linker;
        /// Links a shared library, such as `rocblas`, looking in the toolchain's prefix first.
        link_lib => link_libs;
        /// Joins the device code of the dependency with this `links` name to the unit's RDC link.
        import => import;
        /// Names a kernel or variable that only some architectures have, on purpose.
        arch_specific => arch_specific;
    }

    repeaters! {
        files => file;
        archs => arch;
        includes => include;
    }

    tuning_methods!();

    setters! {
        /// Lets device code use functions and variables from other files (relocatable device code).
        rdc: bool;
        /// Chooses between a linked library and a module to load at run time.
        output: Output;
        /// For a module, also writes each architecture's bare code object.
        code_objects: bool;
        /// Generates a typed Rust launcher for each kernel, in `$OUT_DIR/<name>.rs`.
        bindings: bool;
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
        /// Offers the unit's RDC device code and headers to dependents. The package needs a `links` name.
        export: bool;
    }

    /// Sets the C++ standard. The default is `c++17`.
    #[track_caller]
    pub fn std(&mut self, standard: &str) -> &mut Self {
        self.settings.std = Some(caller("std").gives(standard.to_owned()));
        self
    }

    /// Names a copy of the bindings in the package, for builds with no compiler, as on docs.rs. A real build warns when
    /// it is out of date, and says how to renew it.
    #[track_caller]
    pub fn bindings_snapshot(&mut self, path: impl AsRef<OsStr>) -> &mut Self {
        self.settings.bindings_snapshot = Some(text(
            path.as_ref(),
            caller("bindings_snapshot"),
            &mut self.problem,
        ));
        self
    }

    /// Adds settings for some files or architectures. Of two overrides that set one thing, the later wins.
    pub fn add_override(&mut self, entry: &Override) -> &mut Self {
        self.problem = self.problem.take().or_else(|| entry.problem.clone());
        self.settings.overrides.push(entry.settings.clone());
        self
    }

    /// Builds the unit and tells cargo to link it. On failure, prints the error and ends the build script.
    #[track_caller]
    pub fn compile(&self, name: &str) {
        self.compile_or_exit(&caller("compile").gives(name.to_owned()));
    }

    /// As [`compile`](Self::compile), but returns the error, so that the script can go on without GPU code.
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
            let archs = probe::known_archs(
                config::resolve_archs(settings, &package.dir, env)?,
                &toolchain,
                &package.work_dir(),
            )?;
            Ok(archs.iter().map(|arch| arch.id.to_string()).collect())
        })
    }

    pub(crate) fn compile_as_named(&self) {
        self.compile_or_exit(
            &self
                .settings
                .name
                .clone()
                .unwrap_or_else(|| Origin::new("the default").gives("kernels".into())),
        );
    }

    fn checked_settings(&self) -> Result<&Settings> {
        self.problem.clone().map_or(Ok(&self.settings), Err)
    }

    fn compile_or_exit(&self, name: &Given) {
        if let Err(error) = self.run(name, false) {
            eprintln!("{}", error.report());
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
    env.declared()
        .iter()
        .try_for_each(|name| directives.add("rerun-if-env-changed", name))?;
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
        /// Adds an architecture, or a pattern, that it applies to. It then reaches device passes only.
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
