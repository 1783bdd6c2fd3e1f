//! Each command line goes through `cargo` in one project and through `cargo hip` in its twin.

use hip_tests::*;

use crate::inputs::{ONE, host_project, set_up};

const PROGRAM: &str = r#"use app as _;
    extern "C" { fn answer() -> i32; }
    fn main() {
        #[cfg(not(test))] let unused = 0;
        println!("{} {:?}", unsafe { answer() }, &std::env::args().collect::<Vec<_>>()[1..]);
        let mut variables: Vec<_> = std::env::vars().collect();
        variables.sort();
        println!("{variables:#?}");
        eprintln!("error: the program's own\r");
        std::process::exit(std::env::args().len() as i32 - 1)
    }
    #[cfg(not(test))] mod error { pub struct E; }
    #[cfg(not(test))] fn never(_1: error::E) {}
    #[test] fn passes() {}
    #[test] #[ignore] fn fails() { std::process::exit(3) }"#;

const CONFIGURATION: &str = r#"build.jobs = 1
    [alias]
    br = "build --bins"
    go = ["--offline", "r", "--"]
    again = "go first"
    with-b = ["run", "--config", "env.B='b'"]
    quietly = "-q run"
    circle = "circle"
    tree = "build""#;

/// In order, since each finds what the earlier ones left.
const LINES: &[&str] = &[
    "build",
    "build",
    "run",
    "run in.png -h 480 -v --message-format json",
    "run a --offload-arch x b",
    "r -q --bin app --target-dir ../target x --target-dir out",
    "run -- -- --offload-arch",
    "--color always run --message-format short",
    "run --bin other",
    "run --bin none",
    "run --bin",
    "run --bin app --bin other",
    "run --workspace",
    "run --example demo 1",
    "run --bin broken -F broken",
    "run --bin broken",
    "again second",
    "--config env.A='a' with-b",
    "--config env.A='a' run --config env.B='b'",
    "-q quietly",
    "test",
    "test --bin app -- --ignored",
    "t -q pass --lib",
    "test --doc",
    "test --no-run",
    "test --no-run --message-format json",
    "test --lib --message-format=json",
    "run --bin broken -F broken --message-format=json",
    "bench --profile dev --bin app",
    "check --bin app --message-format=short",
    "check --message-format human --message-format short",
    "c -F broken --keep-going",
    "check --message-format json",
    "clippy --bin app -- -D warnings",
    "doc --no-deps --lib --open",
    "rustdoc --lib",
    "rustc --bin other -- --print crate-name",
    "br",
    "--config build.incremental=false build --locked",
    "--config x.toml build",
    "build --config nonsense",
    "build --release --profile dev",
    "build --no-such-flag",
    "build -p none",
    "build --manifest-path none/Cargo.toml",
    "-C .. build",
    "install --debug --path . --root ../installed --bin other",
    "uninstall --root ../installed app",
    "tree --depth 0",
    "metadata --no-deps --format-version 1",
    "fmt --version",
    "--explain=E0001",
    "circle",
    "no-such-command",
    "clean -p app -q",
];

fn project(hip: Hip) -> Project {
    let mut p = host_project(hip);
    set_up(&mut p, "", &format!("{ONE}#warning from clang"));
    p.set("BROWSER", "true");
    p.app
        .package_keys("default-run = 'app'\nunknown-key = 1")
        .tables(
            "[features]\nbroken = []\n\
             [[bin]]\nname = 'broken'\nrequired-features = ['broken']",
        )
        .write("src/main.rs", PROGRAM)
        .write("src/lib.rs", "//! ```\n//! assert!(true);\n//! ```")
        .write("src/bin/other.rs", "fn main() {}")
        .write("src/bin/broken.rs", "fn main() { let unused = 0; 1 }")
        .write("examples/demo.rs", PROGRAM)
        .write("x.toml", "build.jobs = 1")
        .write(".cargo/config.toml", CONFIGURATION);
    p
}

/// Without our own lines and the times.
fn comparable(text: &str) -> Vec<String> {
    // Other tests use cargo's package cache too.
    let is_ours = |line: &&str| line.contains("         HIP") || line.contains("    Blocking");
    let is_clangs = |line: &&str| line.contains("compiler-message") && line.contains("from clang");
    let without_time = |line: &str| match line.rsplit_once(" in ") {
        Some((start, time)) if time.starts_with(char::is_numeric) => start.into(),
        _ => line.into(),
    };
    let lines = text.split('\n').filter(|it| !is_ours(it) && !is_clangs(it));
    lines.map(without_time).collect()
}

/// The exit status, the lines of stdout and stderr, and the files afterwards.
fn outcome(p: &Project, line: &str) -> [Vec<String>; 4] {
    let run = p.cargo(line);
    let (mut stdout, mut stderr) = (comparable(&run.stdout), comparable(&run.stderr));
    // Cargo takes the crates that are ready in any order.
    if line.contains("json") {
        stdout.sort();
    }
    // Before a program starts, warnings come after every `Compiling`.
    if !["build", "check", "clippy", "install"]
        .iter()
        .any(|it| line.contains(it))
    {
        stderr.sort();
    }
    let files = p.find("*").into_iter();
    let mut files: Vec<String> = files.map(|it| it.display().to_string()).collect();
    files.sort();
    [vec![run.status.to_string()], stdout, stderr, files]
}

on!(output_exit_code_and_files_are_equal: hip5);
fn output_exit_code_and_files_are_equal(hip: Hip) {
    let p = project(hip);
    p.seed_target();
    // The twins take turns at one path, since paths are in the output and in hashes.
    let (twin, aside) = (
        p.root.with_extension("twin"),
        p.root.with_extension("aside"),
    );
    p.command("cp").arg("-a").args([&p.root, &twin]).ok();
    let swap = || {
        for (from, to) in [(&p.root, &aside), (&twin, &p.root), (&aside, &twin)] {
            std::fs::rename(from, to).unwrap();
        }
    };
    for line in LINES {
        let expected = outcome(&p, line);
        swap();
        let got = outcome(&p, &format!("hip {line}"));
        swap();
        // Only the first difference is shown, since the lists are long.
        for (got, expected) in got.iter().zip(&expected) {
            for index in 0..got.len().max(expected.len()) {
                assert_eq!(got.get(index), expected.get(index), "{line}");
            }
        }
    }
}
