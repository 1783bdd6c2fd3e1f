//! With `--message-format json`, clang's errors and warnings are cargo's compiler messages.

use cargo_metadata::diagnostic::{Diagnostic, DiagnosticLevel};
use cargo_metadata::{CompilerMessage, Message};
use hip_tests::*;

use crate::inputs::{ONE, host_project, set_up};

/// Every line must be a message, and the last must end the build.
#[track_caller]
fn diagnostics(p: &Project, line: &str, succeeds: bool) -> Vec<Diagnostic> {
    let run = p.cargo_command(line).current_dir(&p.root).run();
    assert_eq!(run.status.success(), succeeds, "{}", run.stderr);
    let messages = Message::parse_stream(run.stdout.as_bytes()).map(Result::unwrap);
    let mut messages: Vec<Message> = messages.collect();
    assert!(matches!(messages.pop(), Some(Message::BuildFinished(it)) if it.success == succeeds));
    let mut diagnostics = Vec::new();
    for message in messages {
        match message {
            Message::CompilerMessage(CompilerMessage {
                package_id,
                target,
                message,
                ..
            }) => {
                assert!(package_id.repr.ends_with("/app#0.1.0") && target.is_custom_build());
                diagnostics.push(message);
            }
            Message::TextLine(_) | Message::BuildFinished(_) => panic!("{message:?}"),
            _ => {}
        }
    }
    diagnostics
}

fn place(diagnostic: &Diagnostic) -> String {
    let span = &diagnostic.spans[0];
    format!(
        "{}:{}:{}-{}",
        span.file_name, span.line_start, span.column_start, span.column_end
    )
}

on!(errors_and_warnings_have_their_places: hip5, hip7);
fn errors_and_warnings_have_their_places(hip: Hip) {
    let mut p = host_project(hip);
    p.app
        .write(
            "../Cargo.toml",
            "[workspace]\nmembers = ['app']\nresolver = '2'",
        )
        .write("../Cargo.lock", &p.app.read("Cargo.lock"))
        .write("src/main.rs", "fn main() {}")
        .write("kernels/é h.h", "\r\nvoid f() { /* é */ int unused; }\r\n");
    set_up(&mut p, "-Wall", &format!("{ONE}#include \"é h.h\""));

    // The second time, the script is fresh.
    for line in [
        "hip check --message-format json",
        "hip run --message-format=json",
    ] {
        let [warning] = &diagnostics(&p, line, true)[..] else {
            panic!("{line}: not one message");
        };
        assert_eq!(warning.level, DiagnosticLevel::Warning);
        assert_eq!(warning.code.as_ref().unwrap().code, "-Wunused-variable");
        assert_eq!(place(warning), "app/kernels/é h.h:2:24-30");
    }
    let line = "hip check --message-format json-render-diagnostics";
    assert_eq!(diagnostics(&p, line, true), []);

    set_up(&mut p, "", &format!("{ONE}int twice;\nfloat twice;"));
    p.app.write("kernels/b.hip", "int b = unknown;");
    let line = "hip check -j1 --keep-going --message-format json-diagnostic-rendered-ansi";
    let errors = diagnostics(&p, line, false);
    assert!(errors.iter().all(|it| it.level == DiagnosticLevel::Error));
    assert_eq!(place(&errors[0]), "app/kernels/a.hip:3:7-12");
    assert_eq!(place(&errors[0].children[0]), "app/kernels/a.hip:2:5-10");
    assert_eq!(place(&errors[1]), "app/kernels/b.hip:1:9-16");
    assert!(errors[1].rendered.as_ref().unwrap().contains("\x1b[31m"));
    assert!(
        errors[2].message.starts_with("could not compile") && errors.len() == 3,
        "{errors:#?}"
    );

    p.app.settings("rdc = 'yes'");
    let errors = diagnostics(&p, "hip test --message-format json", false);
    assert_eq!(place(&errors[0]), "app/Cargo.toml:8:7-8");
}
