//! A folder's content as a value, and the least work that brings the disk in line with it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};

use hip_tests::{Hip, Runs};

#[derive(Clone, PartialEq, Eq)]
pub enum Entry {
    Text(String),
    /// A file that only cargo tracks, so it never gets an old time.
    CargosText(String),
    Link(String),
    /// The bitcode for this LLVM IR.
    Bitcode(String),
    /// An archive of such bitcode.
    Archive(String),
}

pub type Tree = BTreeMap<String, Entry>;

/// The time of modification that written files get.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Time {
    Now,
    LongAgo,
}

pub struct Update {
    /// A path now leads to an older file, which the manual says that plain cargo misses.
    pub is_hidden_from_cargo: bool,
}

/// `current` is what `dir` holds.
pub fn update(dir: &Path, current: &mut Tree, wanted: &Tree, time: Time) -> Update {
    for name in current.keys().filter(|name| !wanted.contains_key(*name)) {
        let path = dir.join(name);
        fs::remove_file(&path).unwrap();
        // As git does, which also lets a file take a folder's place.
        for folder in path.ancestors().skip(1).take_while(|folder| *folder != dir) {
            let _ = fs::remove_dir(folder);
        }
    }
    let mut is_hidden_from_cargo = false;
    for (name, entry) in wanted {
        if current.get(name) == Some(entry) {
            continue;
        }
        let path = dir.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        write(&path, entry);
        match entry {
            Entry::Link(_) => is_hidden_from_cargo |= current.contains_key(name),
            Entry::CargosText(_) => {}
            _ if time == Time::LongAgo => {
                let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000);
                File::open(&path).unwrap().set_modified(long_ago).unwrap();
                is_hidden_from_cargo = true;
            }
            _ => {}
        }
    }
    *current = wanted.clone();
    Update {
        is_hidden_from_cargo,
    }
}

fn write(path: &Path, entry: &Entry) {
    match entry {
        Entry::Text(text) | Entry::CargosText(text) => fs::write(path, text).unwrap(),
        Entry::Link(target) => {
            let _ = fs::remove_file(path);
            std::os::unix::fs::symlink(target, path).unwrap();
        }
        Entry::Bitcode(ir) => fs::write(path, assemble(ir, "v.bc")).unwrap(),
        Entry::Archive(ir) => fs::write(path, assemble(ir, "v.a")).unwrap(),
    }
}

/// Makes `v.bc` and `v.a`, and returns the content of one.
fn assemble(ir: &str, wanted: &str) -> Vec<u8> {
    // The older toolchain's bitcode suits both.
    let (hip, scratch) = (Hip::named("hip6"), tempfile::tempdir().unwrap());
    fs::write(scratch.path().join("v.ll"), ir).unwrap();
    let tool = |name| {
        let mut command = Command::new(hip.tool(name));
        command.current_dir(&scratch);
        command
    };
    tool("llvm-as").arg("v.ll").ok();
    tool("llvm-ar").args(["rc", "v.a", "v.bc"]).ok();
    fs::read(scratch.path().join(wanted)).unwrap()
}
