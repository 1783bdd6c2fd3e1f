//! A disk in memory, and a runner whose one program is a toy compiler.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use camino::{Utf8Path, Utf8PathBuf};

use super::disk::{Disk, FileInfo};
use super::runner::Runner;
use crate::base::digest::Digest;
use crate::base::error::{Error, Result};
use crate::base::os::{Stamp, Usage};
use crate::base::paths::Roots;
use crate::base::process::{Finished, Invocation, Status, Until};

/// A folder exists for as long as it holds a file. The clock moves only at a write or a `wait`.
#[derive(Default)]
pub struct FakeDisk(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    now: i64,
    files: BTreeMap<Utf8PathBuf, (Vec<u8>, Stamp)>,
}

impl FakeDisk {
    fn lock(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap()
    }

    pub fn wait(&self, nanos: i64) {
        self.lock().now += nanos;
    }

    /// All the files in and below a folder.
    pub fn files_under(&self, dir: &str) -> Vec<Utf8PathBuf> {
        let mut paths: Vec<Utf8PathBuf> = self.lock().files.keys().cloned().collect();
        paths.retain(|path| path.starts_with(dir));
        paths
    }

    pub fn text(&self, path: &Utf8Path) -> Option<String> {
        String::from_utf8(self.read(path).ok()?).ok()
    }
}

impl Disk for FakeDisk {
    fn now(&self) -> i64 {
        self.lock().now
    }

    fn variable(&self, name: &str) -> Option<Digest> {
        self.digest(&Utf8Path::new("/variables").join(name))
    }

    fn stat(&self, path: &Utf8Path) -> Option<FileInfo> {
        let contents = self.lock();
        let mut files = contents.files.iter();
        let (found, (_, stamp)) = files.find(|(file, _)| file.starts_with(path))?;
        Some(FileInfo {
            stamp: *stamp,
            is_file: found == path,
        })
    }

    fn is_link(&self, _: &Utf8Path) -> bool {
        false
    }

    fn is_rerouted_since(&self, _: Vec<Utf8PathBuf>, _: &Roots, _: i64) -> bool {
        false
    }

    fn digest(&self, path: &Utf8Path) -> Option<Digest> {
        Some(Digest::of(&self.read(path).ok()?))
    }

    fn read(&self, path: &Utf8Path) -> Result<Vec<u8>> {
        match self.lock().files.get(path) {
            Some((bytes, _)) => Ok(bytes.clone()),
            None => Err(Error::new(format!("cannot read {path}"))),
        }
    }

    fn children(&self, dir: &Utf8Path) -> Vec<Utf8PathBuf> {
        let mut children = Vec::new();
        for path in self.files_under(dir.as_str()) {
            let first_part = path.strip_prefix(dir).unwrap().iter().next();
            children.extend(first_part.map(|name| dir.join(name)));
        }
        children.dedup();
        children
    }

    fn write(&self, path: &Utf8Path, bytes: &[u8]) -> Result<()> {
        let mut contents = self.lock();
        contents.now += 1;
        let stamp = Stamp {
            size: bytes.len() as u64,
            modified: contents.now,
            changed: contents.now,
            inode: 0,
        };
        contents.files.insert(path.into(), (bytes.into(), stamp));
        Ok(())
    }

    fn copy(&self, from: &Utf8Path, to: &Utf8Path) -> Result<()> {
        self.write(to, &self.read(from)?)
    }

    fn rename(&self, from: &Utf8Path, to: &Utf8Path) -> Result<()> {
        self.copy(from, to)?;
        self.remove_file(from);
        Ok(())
    }

    fn create_dir(&self, _: &Utf8Path) -> Result<()> {
        Ok(())
    }

    fn append(&self, path: &Utf8Path, bytes: &[u8]) {
        if let Ok(old) = self.read(path) {
            self.write(path, &[&old, bytes].concat()).unwrap();
        }
    }

    fn touch(&self, path: &Utf8Path) {
        self.append(path, b"");
    }

    fn remove_file(&self, path: &Utf8Path) -> bool {
        self.lock().files.remove(path).is_some()
    }

    fn remove_dir_if_empty(&self, _: &Utf8Path) {}

    fn remove_tree(&self, dir: &Utf8Path) -> io::Result<()> {
        self.lock().files.retain(|path, _| !path.starts_with(dir));
        Ok(())
    }
}

/// Called on the step's thread with the command's name, after it has read its inputs and before it
/// writes its output.
pub type Hook = Box<dyn Fn(&str) + Send + Sync>;

/// Runs `NAME [-IDIR]... INPUT... -oOUTPUT [-dDEPFILE]`, which joins its inputs' lines.
///
/// A line `include FILE` is replaced by the first such file in the folders. A line that starts
/// with `#` is dropped, and a line `error` fails the command.
pub struct FakeRunner {
    disk: Arc<FakeDisk>,
    pub hook: Hook,
    /// The name of each command that has started.
    pub started: Mutex<Vec<String>>,
    pub free_memory: u64,
    pub peak_memory: u64,
    pub is_abandoned: Arc<AtomicBool>,
    pub was_killed: Arc<AtomicBool>,
    running: AtomicU64,
    pub most_at_once: AtomicU64,
}

impl FakeRunner {
    pub fn new(disk: Arc<FakeDisk>) -> Self {
        Self {
            disk,
            hook: Box::new(|_| {}),
            started: Mutex::default(),
            free_memory: u64::MAX,
            peak_memory: 0,
            is_abandoned: Arc::default(),
            was_killed: Arc::default(),
            running: AtomicU64::new(0),
            most_at_once: AtomicU64::new(0),
        }
    }

    /// Returns the output's text, and the files that were included.
    fn compile(&self, invocation: &Invocation) -> Option<(String, String)> {
        let read = |path: &str| self.disk.text(&invocation.dir.join(path));
        let (mut output, mut included) = (String::new(), String::new());
        for input in invocation.args.iter().filter(|arg| !arg.starts_with('-')) {
            for line in read(input)?.lines() {
                if line == "error" {
                    return None;
                } else if let Some(name) = line.strip_prefix("include ") {
                    let mut paths = option(invocation, "-I").map(|dir| format!("{dir}/{name}"));
                    let path = paths.find(|path| read(path).is_some())?;
                    output += &read(&path)?;
                    included += &format!("{path}\n");
                } else if !line.starts_with('#') {
                    output += line;
                }
            }
        }
        Some((output, included))
    }
}

fn option<'a>(invocation: &'a Invocation, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    let args = invocation.args.iter();
    args.filter_map(move |arg| arg.strip_prefix(prefix))
}

impl Runner for FakeRunner {
    fn run(&self, invocation: &Invocation, _: Until) -> Result<Finished> {
        let name = &invocation.program;
        self.started.lock().unwrap().push(name.clone());
        let running = self.running.fetch_add(1, Ordering::SeqCst) + 1;
        self.most_at_once.fetch_max(running, Ordering::SeqCst);
        let compiled = self.compile(invocation);
        (self.hook)(name);

        // Like a real tool, it leaves part of its output behind when it fails.
        let (output, included) = compiled.clone().unwrap_or_default();
        for (prefix, text) in [("-o", output), ("-d", included)] {
            for path in option(invocation, prefix) {
                self.disk.write(path.as_ref(), text.as_bytes())?;
            }
        }
        self.running.fetch_sub(1, Ordering::SeqCst);
        let code = if compiled.is_some() { 0 } else { 1 };
        Ok(Finished {
            status: Status {
                code: Some(code),
                description: format!("exit status: {code}"),
            },
            log: format!("{name} ran"),
            usage: Usage {
                peak_memory: self.peak_memory,
                cpu_millis: 0,
            },
        })
    }

    fn is_abandoned(&self) -> bool {
        self.is_abandoned.load(Ordering::SeqCst)
    }

    fn kill_all(&self) {
        self.was_killed.store(true, Ordering::SeqCst);
    }

    fn available_memory(&self) -> u64 {
        self.free_memory
    }

    fn allowed_cpus(&self) -> Vec<usize> {
        Vec::new()
    }

    fn confine_thread(&self, _: &[usize]) {}
}
