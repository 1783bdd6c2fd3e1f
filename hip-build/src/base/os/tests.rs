//! Checks that `other` offers what `linux` does, since nothing else compiles it on Linux.

use std::collections::BTreeSet;
use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::process::{Child, Command, ExitStatus};

use camino::{Utf8Path, Utf8PathBuf};

use super::types::{GpuNode, Stamp, Usage};
use super::{linux, other};

/// Compiles only if the module has each item, with this type. An item of `other` that is left out
/// here draws a warning about dead code.
macro_rules! assert_interface {
    ($system:ident) => {
        const _: () = {
            use $system::*;
            let _: [&str; 3] = [NULL_DEVICE, SYSTEM_PREFIX, ADD_ON_DIR];
            let _: [&str; 2] = [GPU_TOPOLOGY, WSL_DEVICE];
            let _: char = PATH_LIST_SEPARATOR;
            let _: fn() -> Vec<Utf8PathBuf> = system_library_dirs;
            let _: fn(&Utf8Path) -> bool = is_system_library_dir;

            let _: fn(&Metadata) -> Stamp = stamp;
            let _: fn(&Metadata) -> bool = is_executable;
            let _: fn(&Utf8Path, &Utf8Path) -> io::Result<()> = symlink;
            let _: fn(&Utf8Path) -> bool = touch_link;
            let _: fn(&Utf8Path) -> io::Result<Box<dyn Write>> = connect;
            let _: fn(&File) -> io::Result<Mapping> = Mapping::of;
            let _: fn(&Mapping) -> &[u8] = |mapping| mapping;
            let _: fn(&[u8], &[u8]) -> Option<usize> = find;

            let _: fn() -> u64 = available_memory;
            let _: fn() -> Vec<String> = cpu_description;
            let _: fn() -> Vec<usize> = allowed_cpus;
            let _: fn(&[usize]) = confine_thread;
            let _: fn(&Utf8Path) -> Vec<GpuNode> = gpu_nodes;

            let _: fn(&mut Command) = die_with_parent;
            let _: fn() -> Option<(Utf8PathBuf, Vec<String>)> = parent_command;
            let _: fn(Child) -> io::Result<(ExitStatus, Usage)> = wait;
            let _: fn() -> io::Result<Group> = Group::start;
            let _: fn(&Group, &mut Command) = Group::add;
            let _: fn(&Group) -> bool = Group::is_orphaned;
            let _: fn(&Group) = Group::kill;
        };
    };
}

assert_interface!(linux);
assert_interface!(other);

/// The names of the public functions, methods, constants and structs in a source file.
fn public_names(file: &Utf8Path) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for line in std::fs::read_to_string(file).unwrap().lines() {
        let mut words = line
            .trim()
            .split(|c: char| !c.is_alphanumeric() && c != '_');
        if let [Some("pub"), Some("fn" | "const" | "struct"), Some(name)] =
            [words.next(), words.next(), words.next()]
        {
            names.insert(name.to_owned());
        }
    }
    names
}

#[test]
fn both_systems_offer_the_same_names() {
    let dir = Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join("src/base/os");
    let mut on_linux = BTreeSet::new();
    for entry in dir.join("linux").read_dir_utf8().unwrap() {
        on_linux.extend(public_names(entry.unwrap().path()));
    }
    assert!(on_linux.contains("Group"));
    assert_eq!(on_linux, public_names(&dir.join("other.rs")));
}

#[test]
fn both_systems_search_alike() {
    for (haystack, needle, expected) in [
        ("abcabc", "ca", Some(2)),
        ("abc", "c", Some(2)),
        ("abc", "cd", None),
        ("abc", "", Some(0)),
        ("", "a", None),
    ] {
        for find in [linux::find, other::find] {
            assert_eq!(find(haystack.as_bytes(), needle.as_bytes()), expected);
        }
    }
}

#[test]
fn both_systems_read_a_file_alike() {
    for contents in [&b""[..], b"some bytes"] {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(contents).unwrap();
        let file = file.reopen().unwrap();
        assert_eq!(&*linux::Mapping::of(&file).unwrap(), contents);
        assert_eq!(&*other::Mapping::of(&file).unwrap(), contents);

        let metadata = file.metadata().unwrap();
        let (ours, theirs) = (linux::stamp(&metadata), other::stamp(&metadata));
        assert_eq!((ours.size, ours.modified), (theirs.size, theirs.modified));
    }
}
