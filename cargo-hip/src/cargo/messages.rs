//! Reads cargo's JSON messages, which say where everything is. If the user asked for JSON, they
//! are passed on, with clang's diagnostics among them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{self, BufRead, Write};

use camino::{Utf8Path, Utf8PathBuf};
use hip_build::__private::children;
use hip_build::__private::protocol::layout::{RUNTIME_LINKS_DIR, WORK_DIR};
use serde::Deserialize;
use serde_json::{Value, json};

use super::options::CargoOptions;
use super::workspace::package_name;
use crate::diagnostic::{self, Rendering};
use crate::unit::{Unit, Units};

/// A procedural macro or a build script may print other lines.
const MESSAGE_START: &[u8] = br#"{"reason":""#;

#[derive(Default)]
pub struct Artifacts {
    /// Every build script that succeeded or was fresh.
    pub scripts: Vec<BuildScript>,
    /// The programs and shared libraries that cargo did not link again.
    pub fresh_programs: Vec<Program>,
    /// By the package's name.
    pub features: HashMap<String, BTreeSet<String>>,
}

pub struct BuildScript {
    pub package: String,
    pub out_dir: Utf8PathBuf,
    pub units: Units,
}

impl BuildScript {
    /// For a script that cargo says has run, or was fresh.
    pub fn read(package_id: &str, out_dir: Utf8PathBuf) -> Self {
        let package = package_name(package_id).to_owned();
        let mut units = Units::in_out_dir(&out_dir);
        for unit in &mut units.unreadable {
            unit.package = Some(package.clone());
        }
        Self {
            package,
            out_dir,
            units,
        }
    }

    /// A link to each folder of its libraries that the loader does not search.
    pub fn private_dirs(&self) -> Vec<Utf8PathBuf> {
        children(&self.out_dir.join(WORK_DIR).join(RUNTIME_LINKS_DIR))
    }
}

pub struct Program {
    pub package: String,
    pub path: Utf8PathBuf,
}

/// Only what is needed here, so that nothing else that cargo adds or drops matters.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    reason: String,
    package_id: String,
    manifest_path: Utf8PathBuf,
    target: Value,
    out_dir: Utf8PathBuf,
    executable: Option<Utf8PathBuf>,
    filenames: Vec<Utf8PathBuf>,
    features: Vec<String>,
    fresh: bool,
}

impl Message {
    fn is_of_kind(&self, kind: &str) -> bool {
        let kinds = self.target["kind"].as_array();
        kinds.is_some_and(|kinds| kinds.iter().any(|it| it == kind))
    }
}

/// What becomes of cargo's standard output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stdout {
    /// The messages are ours. Other lines are passed on.
    WithoutMessages,
    Whole,
    /// The second phase prints the messages again, so they are needed only if there is none.
    MessagesHeld,
    /// It is needed for a report, so other lines go to stderr.
    Reserved,
}

impl Stdout {
    fn has_messages(self) -> bool {
        matches!(self, Self::Whole | Self::MessagesHeld)
    }
}

pub struct Reader {
    stdout: Stdout,
    /// `None` if the user did not ask for diagnostics as JSON.
    rendering: Option<Rendering>,
    workspace_root: Utf8PathBuf,
    /// The message for each package's compiled build script, by the package's folder.
    compiled_scripts: HashMap<Utf8PathBuf, Message>,
    held: Vec<u8>,
    /// What has been passed on, so that a second run of cargo does not repeat it.
    sent: HashSet<String>,
    is_second_run: bool,
    /// The messages for programs that may be linked again.
    provisional: Vec<u8>,
    /// Why stdout could not be written.
    failure: Option<io::Error>,
    last_message: Vec<u8>,
    pub artifacts: Artifacts,
}

impl Reader {
    pub fn new(stdout: Stdout, options: &CargoOptions, workspace_root: Utf8PathBuf) -> Self {
        let rendering = Rendering {
            is_short: options.has_format("json-diagnostic-short"),
            has_color: options.has_format("json-diagnostic-rendered-ansi"),
        };
        let has_diagnostics =
            stdout.has_messages() && !options.has_format("json-render-diagnostics");
        Self {
            stdout,
            rendering: has_diagnostics.then_some(rendering),
            workspace_root,
            compiled_scripts: HashMap::new(),
            held: Vec::new(),
            sent: HashSet::new(),
            is_second_run: false,
            provisional: Vec::new(),
            failure: None,
            last_message: Vec::new(),
            artifacts: Artifacts::default(),
        }
    }

    pub fn start_second_run(&mut self) {
        self.is_second_run = true;
        self.artifacts = Artifacts::default();
        self.provisional.clear();
        self.last_message.clear();
    }

    /// If our stdout is closed, this stops reading, and cargo finds its own closed.
    pub fn read(&mut self, mut cargos_stdout: impl BufRead) {
        let mut line = Vec::new();
        while cargos_stdout.read_until(b'\n', &mut line).unwrap_or(0) > 0 {
            if let Err(error) = self.take(&std::mem::take(&mut line)) {
                self.failure = Some(error);
                return;
            }
        }
    }

    fn take(&mut self, line: &[u8]) -> io::Result<()> {
        let message = line.starts_with(MESSAGE_START).then_some(line);
        let Some(message) = message.and_then(|it| serde_json::from_slice::<Message>(it).ok())
        else {
            return match self.stdout {
                Stdout::Reserved => io::stderr().write_all(line),
                // It is from the rustdoc that the first phase has made harmless.
                _ if line.starts_with(b"rustdoc ") && !self.last_message.is_empty() => Ok(()),
                _ => io::stdout().write_all(line),
            };
        };
        let programs = self.artifacts.fresh_programs.len();
        match message.reason.as_str() {
            "compiler-artifact" => self.note_artifact(message),
            "build-script-executed" => self.note_script(message)?,
            // Tools stop reading at this one, and the errors of a failed script come before it.
            "build-finished" => return self.last_message.write_all(line),
            _ => {}
        }
        if !self.stdout.has_messages() {
            Ok(())
        } else if self.artifacts.fresh_programs.len() > programs && !self.is_second_run {
            self.provisional.write_all(line)
        } else if self.is_repeated(line) {
            Ok(())
        } else if self.stdout == Stdout::Whole {
            io::stdout().write_all(line)
        } else {
            self.held.write_all(line)
        }
    }

    fn is_repeated(&mut self, line: &[u8]) -> bool {
        let text = String::from_utf8_lossy(line).replace(r#""fresh":false"#, r#""fresh":true"#);
        !self.sent.insert(text) && self.is_second_run
    }

    fn note_artifact(&mut self, mut message: Message) {
        let package = package_name(&message.package_id).to_owned();
        let features = self.artifacts.features.entry(package).or_default();
        features.extend(message.features.drain(..));
        if message.is_of_kind("custom-build") {
            let dir = message.manifest_path.parent().unwrap_or(Utf8Path::new(""));
            self.compiled_scripts.insert(dir.to_owned(), message);
        } else if message.fresh && !message.is_of_kind("proc-macro") {
            let files = message.filenames.iter();
            let libraries = files.filter(|path| path.extension() == Some("so"));
            for path in libraries.chain(&message.executable) {
                self.artifacts.fresh_programs.push(Program {
                    package: package_name(&message.package_id).to_owned(),
                    path: path.clone(),
                });
            }
        }
    }

    fn note_script(&mut self, message: Message) -> io::Result<()> {
        let script = BuildScript::read(&message.package_id, message.out_dir);
        // As with rustc's warnings, only those of the user's own packages are shown.
        if self.rendering.is_some() && message.package_id.starts_with("path+") {
            // If a unit failed and its script did not, the script has dealt with that.
            for unit in script
                .units
                .readable
                .iter()
                .filter(|unit| !unit.has_failed())
            {
                self.print_diagnostics(unit)?;
            }
        }
        self.artifacts.scripts.push(script);
        Ok(())
    }

    fn print_diagnostics(&mut self, unit: &Unit) -> io::Result<()> {
        let script = self.compiled_scripts.get(&unit.journal.dir);
        let (Some(rendering), Some(script)) = (self.rendering, script) else {
            return Ok(());
        };
        let mut lines = Vec::new();
        for message in diagnostic::of_unit(&unit.journal, &self.workspace_root, rendering) {
            let rest = json!({
                "package_id": script.package_id,
                "manifest_path": script.manifest_path,
                "target": script.target,
                "message": message,
            });
            // Some readers expect the reason first, as cargo has it.
            let rest = &rest.to_string()[1..];
            lines.push(format!("{{\"reason\":\"compiler-message\",{rest}\n"));
        }
        for line in lines {
            if !self.is_repeated(line.as_bytes()) {
                io::stdout().write_all(line.as_bytes())?;
            }
        }
        Ok(())
    }

    /// Ends the output of the last run of cargo. `ran` has the units whose scripts ran in it.
    pub fn finish(&mut self, succeeded: bool, ran: &[Unit]) -> io::Result<()> {
        self.failure.take().map_or(Ok(()), Err)?;
        if self.stdout != Stdout::Whole && (self.stdout != Stdout::MessagesHeld || succeeded) {
            return Ok(());
        }
        io::stdout().write_all(&self.held)?;
        io::stdout().write_all(&self.provisional)?;
        for unit in ran {
            let mut scripts = self.artifacts.scripts.iter();
            if !scripts.any(|script| unit.dir.starts_with(&script.out_dir)) {
                self.print_diagnostics(unit)?;
            }
        }
        io::stdout().write_all(&self.last_message)
    }
}
