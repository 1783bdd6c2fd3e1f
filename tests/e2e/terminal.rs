//! What a terminal shows of a build.

use std::io::Read;
use std::process::{Command, Stdio};
use std::time::Duration;

use hip_tests::*;

use crate::inputs::{ONE, host_project, set_up};

/// Its stdout is all that a terminal of 100 columns is sent.
fn on_terminal(p: &Project, line: &str) -> Command {
    p.seed_target();
    let mut script = p.command("script");
    script.env("TERM", "xterm").env("NO_COLOR", "1");
    script.args([
        "-qec",
        &format!("stty cols 100 rows 30; cargo {line}"),
        "/dev/null",
    ]);
    script
}

on!(both_bars_are_drawn_and_then_neither: hip7);
fn both_bars_are_drawn_and_then_neither(hip: Hip) {
    let p = Project::new(hip).with_own_cache();
    p.app.probe("a", "1").probe("b", "2").write(
        "src/main.rs",
        "use std::io::*;\n\
         fn main() { print!(\"{}\", stdout().is_terminal() && stderr().is_terminal()) }",
    );
    let screen = on_terminal(&p, "hip run").ok();
    for text in ["HIP [", "Building [", "[gfx90a]"] {
        assert!(screen.contains(text), "{screen}");
    }
    let (_, last) = screen.split_once("Finished").unwrap();
    for text in ["HIP [", "Building", "Finished"] {
        assert!(!last.contains(text), "{screen:?}");
    }
    assert!(
        last.ends_with("true") && !screen.contains("\x1b[32m"),
        "{screen:?}"
    );
}

on!(a_slow_terminal_gets_every_error: hip5);
fn a_slow_terminal_gets_every_error(hip: Hip) {
    const ERRORS: usize = 150;
    let mut p = host_project(hip);
    set_up(&mut p, "", ONE);
    let padding = "x".repeat(1000);
    let error = |number| format!("compile_error!(\"number {number} {padding}\");\n");
    let program: String = (0..ERRORS).map(error).collect();
    p.app.write("src/main.rs", &(program + "fn main() {}"));

    let mut script = on_terminal(&p, "hip build");
    let mut child = script
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut terminal, mut screen) = (child.stdout.take().unwrap(), Vec::new());
    while (&mut terminal).take(4000).read_to_end(&mut screen).unwrap() > 0 {
        std::thread::sleep(Duration::from_millis(100));
    }
    assert_eq!(child.wait().unwrap().code(), Some(101));
    let screen = String::from_utf8_lossy(&screen);
    assert_eq!(screen.matches("error: number ").count(), ERRORS);
    assert!(screen.contains("could not compile `app`"));
}

on!(clangs_error_comes_first_and_every_file_is_tried: hip5);
fn clangs_error_comes_first_and_every_file_is_tried(hip: Hip) {
    let mut p = host_project(hip);
    set_up(&mut p, "", "#error first");
    p.app.write("kernels/b.hip", "#error second\r\n");
    let errors = |line: &str| {
        let run = on_terminal(&p, line).run();
        assert_eq!(run.status.code(), Some(101));
        let is_shown = |text: &&str| run.stdout.contains(*text);
        let noise = [
            "custom build command",
            "backtrace",
            "Caused by",
            "--- stderr",
        ];
        assert_eq!(
            noise.iter().any(is_shown),
            line.contains("-v"),
            "{}",
            run.stdout
        );
        run.stdout
    };
    let screen = errors("hip run -j1");
    assert!(screen.contains("error: first") != screen.contains("error: second"));
    errors("hip build -v");

    let screen = errors("hip build -q -j1 --keep-going").replace('\r', "");
    assert!(
        screen.starts_with("kernels/a.hip:1:2: error: first\n"),
        "{screen}"
    );
    for text in [
        "\nkernels/b.hip:1:2: error: second\n",
        "\n  nor compile kernels/b.hip\n",
        "\nerror: could not build the HIP code of `app v0.1.0",
    ] {
        assert!(screen.contains(text), "{screen}");
    }

    p.app.script("panic!(\"not HIP\");");
    let screen = on_terminal(&p, "hip build").run().stdout;
    assert!(screen.contains("custom build command") && screen.contains("not HIP"));
}
