//! A temporary folder with the package `app`, its siblings, and their target directory.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use hip_build::__private::protocol::journal::{Journal, SavedStep};
use hip_build::__private::protocol::layout::JOURNAL_FILE;
use hip_build::__private::protocol::step::{Outcome, Role, SlowPath};
use tempfile::TempDir;

use crate::{CodeObject, Hip, Machine, Package, Run, Runs};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The folder with cargo-hip, the stand-in and the build script, freshly built.
pub fn built() -> &'static Path {
    static DIR: LazyLock<PathBuf> = LazyLock::new(|| {
        // A test's program is in `deps`, and the benchmark's is not.
        let mut dir = std::env::current_exe().unwrap();
        while dir.pop() && dir.ends_with("deps") {}
        let mut build = Command::new(env!("CARGO"));
        build
            .args(["build", "--workspace"])
            .args(dir.ends_with("release").then_some("--release"));
        build.current_dir(repository()).ok();
        let _ = fs::remove_dir_all(dir.join("e2e/cache"));
        dir
    });
    &DIR
}

/// A target directory with hip-build compiled in it, of which each project gets a copy.
fn seed() -> &'static Path {
    static DIR: LazyLock<PathBuf> = LazyLock::new(|| {
        let dir = built().join("e2e/seed");
        let package = Package::new(dir.join("seed"), "seed", &[]);
        package.script("").prints(&[], &[]).write(
            "Cargo.toml",
            &(package.read("Cargo.toml") + "[workspace]\n"),
        );
        fs::copy(
            repository().join("Cargo.lock"),
            package.dir.join("Cargo.lock"),
        )
        .unwrap();
        let mut cargo = clean_command(env!("CARGO"));
        cargo
            .arg("build")
            .env("CARGO_TARGET_DIR", dir.join("target"))
            .current_dir(&package.dir)
            .ok();
        dir.join("target")
    });
    &DIR
}

/// Keeps the times. What rustc made is shared, since it is only ever replaced as a whole.
fn copy_target(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (metadata, to) = (entry.metadata()?, to.join(entry.file_name()));
        let is_program = metadata.permissions().mode() & 0o100 != 0;
        let is_library = (to.extension()).is_some_and(|it| it == "rlib" || it == "rmeta");
        if metadata.is_dir() {
            copy_target(&entry.path(), &to)?;
        } else if !(is_program || is_library) || fs::hard_link(entry.path(), &to).is_err() {
            fs::copy(entry.path(), &to)?;
            fs::File::open(to)?.set_modified(metadata.modified()?)?;
        }
    }
    Ok(())
}

fn clean_command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    let is_kept = |name: &str| {
        ["PATH", "HOME", "CARGO_HOME", "TMPDIR"].contains(&name)
            || [
                "RUSTUP_",
                "CARGO_REGISTR",
                "CARGO_HTTP_",
                "CARGO_SOURCE_",
                "SSL_",
            ]
            .iter()
            .any(|start| name.starts_with(start))
            || name.to_lowercase().ends_with("_proxy")
    };
    command
        .env_clear()
        .envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_kept)));
    command
        .env("CARGO_NET_OFFLINE", "true")
        .env("CARGO_INCREMENTAL", "0");
    command
}

fn describe(steps: &[SavedStep], outcome: &str) -> Vec<String> {
    let outcome = Outcome::from(outcome);
    assert!(!matches!(outcome, Outcome::Other(_)), "{outcome:?}");
    steps
        .iter()
        .filter(|step| step.outcome == outcome)
        .map(|step| format!("{} {} {}", step.role, step.subject, step.pass))
        .collect()
}

pub struct Project {
    pub hip: Hip,
    pub root: PathBuf,
    pub app: Package,
    archs: Vec<&'static str>,
    environment: BTreeMap<String, OsString>,
    folder: TempDir,
}

impl Project {
    /// A project for one arch. All projects share one cache, which saves precompiling HIP's
    /// headers.
    pub fn new(hip: Hip) -> Self {
        Self::at(hip, "p", &hip.archs[..1])
    }

    pub fn with_two_archs(hip: Hip) -> Self {
        Self::at(hip, "p", &hip.archs)
    }

    pub fn at(hip: Hip, folder_name: &str, archs: &[&'static str]) -> Self {
        let folder = tempfile::Builder::new()
            .prefix("hip-test")
            .tempdir()
            .unwrap();
        let root = folder.path().canonicalize().unwrap().join(folder_name);
        let app = Package::new(root.join("app"), "app", archs);
        app.prints(&[], &[]);
        fs::copy(repository().join("Cargo.lock"), app.dir.join("Cargo.lock")).unwrap();
        let mut project = Self {
            hip,
            app,
            archs: archs.into(),
            environment: BTreeMap::new(),
            root,
            folder,
        };
        let path = std::env::var("PATH").unwrap();
        let data = project.folder.path().join("data");
        project
            .set("PATH", format!("{}:{path}", built().display()))
            .set("ROCM_PATH", hip.root());
        project
            .set("CARGO_TARGET_DIR", project.target())
            .set("XDG_DATA_HOME", data)
            .set("HIP_BUILD_CACHE", built().join("e2e/cache"));
        project
    }

    /// With the default cache, which starts empty.
    pub fn with_own_cache(mut self) -> Self {
        self.unset("HIP_BUILD_CACHE");
        self
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.environment.insert(name.into(), value.as_ref().into());
        self
    }

    pub fn unset(&mut self, name: &str) -> &mut Self {
        self.environment.remove(name);
        self
    }

    /// A sibling of `app`.
    pub fn library(&self, name: &str) -> Package {
        let package = Package::new(self.root.join(name), name, &self.archs);
        package.write("src/lib.rs", "");
        package
    }

    pub fn target(&self) -> PathBuf {
        self.root.join("target")
    }

    pub fn program(&self) -> PathBuf {
        self.target().join("debug/app")
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = clean_command(program);
        command.envs(&self.environment).current_dir(&self.app.dir);
        command
    }

    /// Starts the target directory with hip-build already compiled, unless the directory exists.
    pub fn seed_target(&self) {
        if !self.target().exists() {
            copy_target(seed(), &self.target()).unwrap();
        }
    }

    /// `line` is split at its spaces.
    pub fn cargo_command(&self, line: &str) -> Command {
        self.seed_target();
        let mut command = self.command(env!("CARGO"));
        command.args(line.split(' '));
        command
    }

    pub fn cargo(&self, line: &str) -> Run {
        self.cargo_command(line).run()
    }

    /// A cargo command whose programs and tests run on the stand-in.
    pub fn cargo_on_stand_in(&self, line: &str) -> Command {
        let variable = format!(
            "CARGO_TARGET_{}_UNKNOWN_LINUX_GNU_RUNNER",
            std::env::consts::ARCH.to_uppercase()
        );
        let mut command = self.cargo_command(line);
        let runner = format!("env LD_PRELOAD={}", Machine::library().display());
        self.machine("gfx90a")
            .describe_to(command.env(variable, runner));
        command
    }

    /// Runs the usual build script as cargo would. Use it when a test needs no Rust: it is quicker.
    pub fn script_command(&self, out_dir: &str) -> Command {
        let mut command = self.command(built().join("build-script"));
        let host = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
        fs::create_dir_all(self.root.join(out_dir)).unwrap();
        command.envs([
            ("TARGET", &*host),
            ("HOST", &host),
            ("CARGO_PKG_NAME", "app"),
            ("CARGO_PKG_VERSION", "0.1.0"),
        ]);
        command.envs([("DEBUG", "true"), ("NUM_JOBS", "2")]);
        for (variable, program) in [("CARGO", "cargo"), ("RUSTC", "rustc")] {
            if !self.environment.contains_key(variable) {
                command.env(variable, Path::new(env!("CARGO")).with_file_name(program));
            }
        }
        command
            .env("CARGO_MANIFEST_DIR", &self.app.dir)
            .env("OUT_DIR", self.root.join(out_dir));
        command
    }

    pub fn run_script(&self) -> Run {
        self.script_command("out").run()
    }

    /// The same command, made to obey file permissions even when root runs it.
    pub fn without_privileges(&self, command: Command) -> Command {
        if self.command("id").arg("-u").ok() != "0\n" {
            return command;
        }
        self.through(
            &["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"],
            &command,
        )
    }

    /// The same command, started by another program.
    pub fn through(&self, starter: &[&str], command: &Command) -> Command {
        let mut outer = self.command(starter[0]);
        outer
            .args(&starter[1..])
            .arg(command.get_program())
            .args(command.get_args());
        outer.envs(
            command
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        outer
    }

    /// A machine with these GPUs, as in "gfx908,gfx90a".
    pub fn machine(&self, gpus: &str) -> Machine {
        let processors: Vec<&str> = gpus.split_terminator(',').collect();
        Machine::new(
            &self.folder.path().join(format!("machine-{gpus}")),
            &processors,
        )
    }

    /// `gpus` are as for [`Self::machine`], perhaps with `:xnack+` or `:xnack-` at the end.
    pub fn on_stand_in(&self, program: &Path, gpus: &str) -> Command {
        let (gpus, features) = gpus.split_once(':').unwrap_or((gpus, ""));
        let mut command = self.command(program);
        self.machine(gpus).host(&mut command);
        if features == "xnack+" {
            command.env("HSA_XNACK", "1");
        }
        command
    }

    /// The numbers that `app` prints on this GPU, as it was last built.
    #[track_caller]
    pub fn printed_on(&self, arch: &str) -> Vec<i32> {
        self.on_stand_in(&self.program(), arch)
            .ok()
            .lines()
            .map(|line| line.parse().unwrap())
            .collect()
    }

    /// Builds with plain cargo, and returns the printed numbers, which must be equal on each arch.
    #[track_caller]
    pub fn results(&self) -> Vec<i32> {
        self.results_of("build")
    }

    #[track_caller]
    pub fn results_of(&self, build: &str) -> Vec<i32> {
        self.cargo(build).ok();
        let results = self.printed_on(self.archs[0]);
        for arch in self
            .hip
            .runnable_archs()
            .skip(1)
            .filter(|arch| self.archs.contains(arch))
        {
            assert_eq!(self.printed_on(arch), results, "on {arch}");
        }
        results
    }

    /// Builds, and requires the result to be what clang's own driver makes. Gives the report.
    #[track_caller]
    pub fn verify(&self) -> serde_json::Value {
        let report = self.cargo("hip verify --json").json();
        let has_kernels =
            |unit: &serde_json::Value| unit["compared"]["kernels"].as_u64().unwrap() > 0;
        assert!(
            report["units"].as_array().unwrap().iter().any(has_kernels),
            "no kernel was compared: {report:#}"
        );
        report
    }

    pub fn find(&self, name_pattern: &str) -> Vec<PathBuf> {
        Command::new("find")
            .arg(&self.root)
            .args(["-name", name_pattern])
            .ok()
            .lines()
            .map(PathBuf::from)
            .collect()
    }

    /// The journal of the unit that was built last.
    pub fn whole_journal(&self) -> Journal {
        let load = |path: &PathBuf| Journal::load(path.parent()?.to_str()?.as_ref()).ok();
        let paths = self.find(JOURNAL_FILE);
        let journals = paths.iter().filter_map(load).map(|loaded| loaded.journal);
        journals
            .max_by_key(|journal| journal.started)
            .expect("a journal")
    }

    /// The journal of the unit that was built last, without its built-in steps.
    pub fn journal(&self) -> Journal {
        let mut journal = self.whole_journal();
        journal.steps.retain(|step| !step.is_built_in);
        journal
    }

    /// The slow path of the last build, which must have had exactly one.
    #[track_caller]
    pub fn slow_path(&self) -> SlowPath {
        let mut slow_paths = self.journal().slow_paths;
        assert_eq!(slow_paths.len(), 1, "{slow_paths:#?}");
        slow_paths.remove(0)
    }

    /// The last header in the precompiled header that a source's first device compile used.
    pub fn layer_of(&self, source: &str) -> String {
        let steps = self.journal().steps;
        let step = steps
            .iter()
            .find(|step| step.subject == source && step.role == Role::Compile)
            .unwrap();
        step.pch
            .map_or("none".into(), |pch| steps[pch].subject.clone())
    }

    /// The steps with this outcome in the last run, as in "compile kernels/a.hip host".
    /// Precompiling, the new driver's registration code and the built-in steps are left out.
    pub fn steps(&self, outcome: &str) -> Vec<String> {
        let mut steps = self.journal().steps;
        steps.retain(|step| step.role != Role::Precompile && step.subject != "registration code");
        describe(&steps, outcome)
    }

    /// The built-in steps with this outcome in the last run, in the form of [`Self::steps`].
    pub fn built_in_steps(&self, outcome: &str) -> Vec<String> {
        describe(self.whole_journal().built_in_steps(), outcome)
    }

    /// The code objects of the unit that was built last.
    pub fn code_objects(&self) -> Vec<CodeObject> {
        CodeObject::all_in(self.journal().product.as_std_path())
    }

    pub fn executable(&self, path: &str, shell_script: &str) -> PathBuf {
        let (path, text) = (self.root.join(path), self.root.join("script-text"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&text, format!("#!/bin/sh\n{shell_script}\n")).unwrap();
        // If this process wrote it, another test's child could inherit it open, and it would not
        // run.
        Command::new("cp").arg(&text).arg(&path).ok();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// Replaces the compiler with a script, to delay or fail steps. It gets `$clang` and `$root`.
    pub fn wrap_compiler(&mut self, body: &str) {
        let (clang, root) = (self.hip.tool("clang++"), &self.root);
        let script = format!(
            "clang={clang:?} root={root:?}\ncase \"$*\" in *-###*) exec $clang \"$@\";; esac\n\
             {body}"
        );
        self.set("HIPCXX", self.executable("wrapper/clang++", &script));
    }
}
