//! Other versions of hip-build and cargo-hip: the first release, and a made-up later one.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::project::{built, repository};
use crate::run::Runs;

const FIRST_RELEASE: &str = "2a00a39";
/// The version that [`later_hip_build`] has.
pub const LATER_VERSION: &str = "99.0.0";
/// Lists what [`later_hip_build`] writes in a format that today's cargo-hip does not know: any of
/// `journal`, `details`, `reference` and `progress`.
pub const LATER_FORMATS_VARIABLE: &str = "LATER_FORMATS";

/// Each is a file in hip-build/src/protocol, a text in it, and the text that replaces it.
const LATER_PATCHES: [(&str, &str, &str); 6] = [
    // Every file gets a new row, and on request a later format.
    (
        "format.rs",
        "writer.finish(&self.to_string())",
        r#"let mut writer = writer;
        writer.row("signature", &[&"unknown"]);
        let is_later = std::env::var("LATER_FORMATS").is_ok_and(|it| it.contains(self.name));
        let version = self.version + u32::from(is_later);
        writer.finish(&format!("hip-build {} {version}", self.name))"#,
    ),
    // Steps get a new field.
    (
        "journal_files.rs",
        "&step.slot,",
        r#"&step.slot, &"unknown","#,
    ),
    // There is a new step, with a new role, pass and outcome.
    (
        "journal_files.rs",
        "for step in journal.built_in_steps() {",
        r#"let new_step = SavedStep {
            role: "sign".into(),
            subject: "kernels".into(),
            pass: "spirv".into(),
            outcome: "postponed".into(),
            ..SavedStep::default()
        };
        for step in journal.built_in_steps().iter().chain([&new_step]) {"#,
    ),
    // Jobs of the reference get a new field.
    ("reference.rs", "&job.log]", r#"&job.log, &"unknown"]"#),
    // Each event gets a new field, and follows an event of a new kind.
    (
        "progress.rs",
        r#"format!("{VERSION} {kind} {number} {text}\n")"#,
        r#"let is_later = std::env::var("LATER_FORMATS").is_ok_and(|it| it.contains("progress"));
        let version = VERSION + u32::from(is_later);
        format!("{version} paused for a while\n{version} {kind} {number} {text}\tunknown\n")"#,
    ),
    (
        "layout.rs",
        r#"CACHE_LAYOUT: &str = "v"#,
        r#"CACHE_LAYOUT: &str = "v9"#,
    ),
];

/// The first release's workspace, from the repository's history.
fn first_release() -> &'static Path {
    static DIR: LazyLock<PathBuf> = LazyLock::new(|| {
        let dir = built().join("e2e/first-release");
        let archive = dir.join("source.tar");
        fs::create_dir_all(&dir).unwrap();
        let mut git = Command::new("git");
        git.args(["archive", FIRST_RELEASE, "--output"])
            .arg(&archive);
        git.current_dir(repository()).ok();
        // The files get the commit's time, so cargo does not compile them again on the next run.
        Command::new("tar")
            .arg("-xf")
            .arg(&archive)
            .current_dir(&dir)
            .ok();

        // It shares our target folder, where its crates and its program must not replace today's.
        replace_in(&dir.join("Cargo.toml"), "0.1.0\"", "0.0.1\"");
        // In a build that also has today's hip-build, cargo takes it for a member of that workspace.
        replace_in(
            &dir.join("hip-build/Cargo.toml"),
            "\nversion.workspace = true",
            "\nversion = \"0.0.1\"",
        );
        replace_in(
            &dir.join("cargo-hip/Cargo.toml"),
            "[dependencies]",
            "[[bin]]\nname = \"first-cargo-hip\"\npath = \"src/main.rs\"\n\n[dependencies]",
        );
        dir
    });
    &DIR
}

/// The folder of the crate.
pub fn first_hip_build() -> PathBuf {
    first_release().join("hip-build")
}

/// The program. It is built in our own target folder, which already has its dependencies.
pub fn first_cargo_hip() -> PathBuf {
    let target_dir = built().parent().unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["build", "--package=cargo-hip", "--target-dir"])
        .arg(target_dir);
    cargo.current_dir(first_release()).ok();
    target_dir.join("debug/first-cargo-hip")
}

/// Copies today's hip-build into a new workspace in `dir`, and patches it to write what a later
/// version might. Returns the folder of the crate.
pub fn later_hip_build(dir: &Path) -> PathBuf {
    fs::create_dir_all(dir).unwrap();
    let mut copy = Command::new("cp");
    copy.args(["-r", "Cargo.toml", "hip-build"]).arg(dir);
    copy.current_dir(repository()).ok();
    let version = env!("CARGO_PKG_VERSION");
    replace_in(
        &dir.join("Cargo.toml"),
        &format!("{version}\""),
        &format!("{LATER_VERSION}\""),
    );
    for (file, old, new) in LATER_PATCHES {
        replace_in(&dir.join("hip-build/src/protocol").join(file), old, new);
    }
    dir.join("hip-build")
}

fn replace_in(path: &Path, old: &str, new: &str) {
    let text = fs::read_to_string(path).unwrap();
    assert!(text.contains(old), "{path:?} no longer has `{old}`");
    fs::write(path, text.replace(old, new)).unwrap();
}
