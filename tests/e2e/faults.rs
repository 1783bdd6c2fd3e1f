//! A fault gives a clear error or a rebuild, and never poisons the next build.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Stdio};

use hip_tests::*;

fn project(hip: Hip) -> Project {
    let mut p = Project::new(hip).with_own_cache();
    p.app
        .settings("rdc = true")
        .probe("a", "1")
        .probe("b", "2")
        .prints(&[], &["a", "b"]);
    p
}

/// The command lines of the processes whose working folder is in the project.
fn running(p: &Project) -> Vec<String> {
    let describe = |entry: std::fs::DirEntry| {
        let is_ours = entry
            .path()
            .join("cwd")
            .read_link()
            .ok()?
            .starts_with(&p.root);
        is_ours.then(|| std::fs::read_to_string(entry.path().join("cmdline")).unwrap_or_default())
    };
    std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(describe)
        .collect()
}

/// `target` is a process ID, or a process group's with a minus sign.
fn send(p: &Project, signal: &str, target: &str) {
    p.command("sh")
        .args(["-c", "kill -s $0 -- $1", signal, target])
        .ok();
}

fn is_stopped(process: &str) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    status.contains("State:\tT")
}

/// A cargo command in a process group of its own, as a shell's job is. If a test fails, dropping
/// this kills the job.
struct Job<'a> {
    project: &'a Project,
    cargo: Child,
}

impl<'a> Job<'a> {
    /// `starter` is a program, with its arguments, that executes cargo.
    fn start(project: &'a Project, starter: &[&str], line: &str) -> Self {
        let mut command = project.through(starter, &project.cargo_command(line));
        let cargo = command.process_group(0).stderr(Stdio::null()).spawn();
        Self {
            project,
            cargo: cargo.unwrap(),
        }
    }

    fn signal(&self, signal: &str) {
        send(self.project, signal, &format!("-{}", self.cargo.id()));
    }

    fn succeeds(&mut self) -> bool {
        wait_until("cargo ends", || self.cargo.try_wait().unwrap().is_some());
        self.cargo.wait().unwrap().success()
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        if let Ok(None) = self.cargo.try_wait() {
            self.signal("KILL");
            let _ = self.cargo.wait();
        }
    }
}

on!(a_kill_at_any_step_leaves_nothing_running: hip7);
fn a_kill_at_any_step_leaves_nothing_running(hip: Hip) {
    let mut p = project(hip);
    // It leaves half an output, and waits in a child as clang does.
    p.wrap_compiler(
        "case \"$*\" in *$(cat $root/stop-at)*)
            for word; do [ \"$last\" = -o ] && echo half >\"$word\"; last=$word; done
            echo $PPID >$root/script; mv $root/script $root/stopped; sleep 600 & wait;;
         esac; exec $clang \"$@\"",
    );
    let cases = [
        ("emit-pch", "build", "INT", "group"),
        ("cuda-device-only*b.hip", "hip build", "INT", "group"),
        ("cuda-host-only*a.hip", "build", "KILL", "script"),
        ("cuda-device-only*a.hip", "build", "KILL", "cargo"),
        ("cuda-host-only*b.hip", "hip build", "KILL", "cargo"),
        ("cuda-host-only*b.hip", "hip build", "TERM", "cargo"),
    ];
    for (round, (step, line, signal, whom)) in (10..).zip(cases) {
        p.app
            .probe("a", &round.to_string())
            .probe("b", &round.to_string())
            .write("../stop-at", step);
        // A shell has its background jobs ignore SIGINT, and they pass that on.
        let mut cargo = p.through(&["env", "--default-signal=INT"], &p.cargo_command(line));
        let mut cargo = cargo
            .process_group(0)
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        wait_until("the step starts", || p.root.join("stopped").exists());
        let target = match whom {
            "group" => format!("-{}", cargo.id()),
            "cargo" => cargo.id().to_string(),
            _ => p.app.read("../stopped").trim().to_owned(),
        };
        send(&p, signal, &target);
        wait_until("cargo ends", || cargo.try_wait().unwrap().is_some());
        let status = cargo.wait().unwrap();
        assert!(
            !status.success() && (signal != "INT" || status.signal() == Some(2)),
            "{status}"
        );
        wait_until(
            &format!("all has ended after SIG{signal} to the {whom} of `{line}`"),
            || running(&p).is_empty(),
        );

        p.app.remove("../stopped").write("../stop-at", "nothing");
        assert_eq!(
            p.results(),
            [round; 2],
            "after SIG{signal} to the {whom} at {step}"
        );
    }
}

on!(a_script_whose_cargo_died_earlier_builds_nothing: hip7);
fn a_script_whose_cargo_died_earlier_builds_nothing(hip: Hip) {
    let mut p = project(hip);
    p.wrap_compiler("case \"$*\" in *.hip*) touch $root/compiled;; esac; exec $clang \"$@\"");
    p.app.script(
        r#"let cargo = std::os::unix::process::parent_id();
        std::fs::write("../waiting", "").unwrap();
        while std::os::unix::process::parent_id() == cargo {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        build();"#,
    );
    let mut job = Job::start(&p, &["env"], "build");
    wait_until("the script starts", || p.root.join("waiting").exists());
    job.cargo.kill().unwrap();
    assert!(!job.succeeds());
    wait_until("the script ends", || running(&p).is_empty());

    assert!(!p.root.join("compiled").exists());
    assert!(p.find("libkernels*.a").is_empty());

    p.app.script("build();");
    assert_eq!(p.results(), [1, 2]);
    assert!(p.root.join("compiled").exists());
    assert!(!p.find("libkernels*.a").is_empty());
}

on!(ctrl_z_stops_the_compilers_until_the_job_resumes: hip7);
fn ctrl_z_stops_the_compilers_until_the_job_resumes(hip: Hip) {
    let mut p = project(hip);
    // One compile waits in a child, as clang does, until the test ends that child.
    p.wrap_compiler(
        "case \"$*\" in *cuda-host-only*a.hip*) if rm $root/hold 2>/dev/null; then
            sleep 600 & echo $$ $! >$root/ids; mv $root/ids $root/held; wait
         fi;; esac; exec $clang \"$@\"",
    );
    for (value, line, is_killed) in [(10, "build", true), (20, "hip build", false)] {
        p.app.probe("a", &value.to_string()).write("../hold", "");
        let mut job = Job::start(&p, &["env", "--default-signal=TSTP"], line);
        wait_until("the compile starts", || p.root.join("held").exists());
        let ids = p.app.read("../held");
        let (compiler, child) = ids.trim().split_once(' ').unwrap();
        p.app.remove("../held");

        let set_stopped = |signal, expected| {
            job.signal(signal);
            wait_until(&format!("SIG{signal} reaches the compiler"), || {
                is_stopped(compiler) == expected && is_stopped(child) == expected
            });
        };
        set_stopped("TSTP", true);
        set_stopped("CONT", false);
        set_stopped("TSTP", true);

        if is_killed {
            job.signal("KILL");
            assert!(!job.succeeds());
        } else {
            set_stopped("CONT", false);
            // However close together they come, the last signal decides.
            let group = format!("-{}", job.cargo.id());
            let script = "for i in $(seq 200); do kill -s TSTP -- $0; kill -s CONT -- $0; done";
            p.command("sh").args(["-c", script, &group]).ok();
            send(&p, "TERM", child);
            assert!(job.succeeds());
            assert_eq!(p.printed_on(hip.archs[0]), [value, 2]);
        }
        wait_until("all has ended", || running(&p).is_empty());
    }
}

on!(a_compiler_that_dies_is_explained: hip7);
fn a_compiler_that_dies_is_explained(hip: Hip) {
    let mut p = project(hip);
    p.wrap_compiler("case \"$*\" in *b.hip*) . $root/fault;; esac; exec $clang \"$@\"");
    let faults = [
        (
            "kill -KILL $$",
            "lack of memory: run fewer jobs at once with `-j`",
        ),
        ("kill -SEGV $$", "the compiler crashed"),
        ("exit 0", "cannot read"),
    ];
    for (fault, message) in faults {
        p.app.write("../fault", fault);
        p.cargo("build").fails_with(&["kernels/b.hip", message]);
    }
    p.app.write("../fault", "");
    assert_eq!(p.results(), [1, 2]);
}

on!(a_full_disk_is_explained: hip7);
fn a_full_disk_is_explained(hip: Hip) {
    let mut p = project(hip);
    p.app
        .write("full.c", include_str!("../fixtures/full_disk.c"));
    p.command("cc")
        .args(["-shared", "-fPIC", "full.c", "-o", "../full.so"])
        .ok();
    p.set("HIP_BUILD_CACHE", p.root.join("cache"))
        .run_script()
        .ok();
    for (round, place) in [
        "/steps/",
        "/unit-kernels/lib/",
        "/unit-kernels/tmp",
        "/cache/",
    ]
    .into_iter()
    .enumerate()
    {
        p.app.probe("a", &(10 + round).to_string());
        let run = p
            .script_command("out")
            .env("LD_PRELOAD", p.root.join("full.so"))
            .env("FULL_AT", place)
            .run();
        if place == "/cache/" {
            assert!(
                run.ok()
                    .contains("cargo:warning=not all results could be cached")
            );
        } else {
            run.fails_with(&["No space left on device", "free some disk space"]);
        }
        p.run_script().ok();
        assert!(
            p.code_objects()[0]
                .through(hip, "llvm-objdump", &["-d"])
                .contains(&format!(", {} ", 10 + round)),
            "{place}"
        );
    }
}

on!(damaged_files_are_made_again: hip7);
fn damaged_files_are_made_again(hip: Hip) {
    let p = project(hip);
    p.run_script().ok();
    let mut rng = fastrand::Rng::with_seed(7);
    let kinds = [
        "state",
        "*.pch",
        "*.h",
        "*.bc",
        "*.o",
        "*.a",
        "????????????????????????????????",
        "*",
    ];
    for (round, pattern) in kinds.into_iter().enumerate() {
        let before = p.code_objects();
        let files = p.find(pattern).into_iter().filter(|path| {
            path.starts_with(p.root.join("out")) && !path.is_symlink() && path.is_file()
        });
        for path in files {
            let mut bytes = std::fs::read(&path).unwrap();
            match rng.usize(..bytes.len().max(1)) {
                at if round % 2 == 0 || bytes.is_empty() => bytes.truncate(at),
                at => bytes[at] ^= 0x40,
            }
            std::fs::write(path, bytes).unwrap();
        }
        // A comment makes the compiles run, and changes nothing in them.
        p.app.source("a", &format!("PROBE(a, 1) // {round}"));
        p.run_script().ok();
        assert!(p.code_objects() == before, "after damage to {pattern}");
    }
}

on!(a_cache_that_cannot_be_written_is_still_read: hip7);
fn a_cache_that_cannot_be_written_is_still_read(hip: Hip) {
    let mut p = project(hip);
    p.set("HIP_BUILD_CACHE", p.root.join("cache"))
        .script_command("first")
        .ok();
    p.command("chmod").args(["-R", "a-w", "../cache"]).ok();
    p.app.probe("a", "3");
    let directives = p.without_privileges(p.script_command("second")).ok();
    p.command("chmod").args(["-R", "u+w", "../cache"]).ok();
    assert!(
        directives.contains("not all results could be cached"),
        "{directives}"
    );
    assert_eq!(
        p.steps("cached"),
        ["compile kernels/b.hip gfx90a", "compile kernels/b.hip host"]
    );
}

on!(a_save_during_the_compile_is_not_lost: hip7);
fn a_save_during_the_compile_is_not_lost(hip: Hip) {
    let mut p = project(hip);
    p.wrap_compiler(
        "$clang \"$@\" || exit
         case \"$*\" in *device-only*a.hip*) if [ -e $root/saved ]; then
            cp $(cat $root/how) $root/saved kernels/value.h; rm $root/saved
         fi;; esac",
    );
    p.app.source("a", "#include \"value.h\"\nPROBE(a, VALUE)");
    for (how, line, value) in [("", "build", 10), ("-p", "hip build", 20)] {
        p.app
            .write("kernels/value.h", &format!("#define VALUE {value}"))
            .write("../how", how);
        p.app
            .write_with_old_time("../saved", &format!("#define VALUE {}", value + 1));
        assert_eq!(p.results_of(line), [value, 2]);
        assert_eq!(p.results_of(line), [value + 1, 2]);
    }
}

/// The host's compile reads no header, so it cannot be what notices a change.
const VALUE_FOR_THE_DEVICE: &str =
    "#ifdef __HIP_DEVICE_COMPILE__\n#include <v.h>\n#else\n#define VALUE 0\n#endif";

on!(a_header_that_appears_during_the_compile_is_not_lost: hip7);
fn a_header_that_appears_during_the_compile_is_not_lost(hip: Hip) {
    let mut p = project(hip);
    // It keeps its old time, which alone would not make cargo look.
    p.wrap_compiler(
        "$clang \"$@\" || exit
         case \"$*\" in *device-only*a.hip*) if [ -e $root/saved ]; then
            mv $root/saved ../near/v.h
         fi;; esac",
    );
    p.app
        .settings("include = ['../near', '../far']")
        .write("../near/other.h", "")
        .write("../far/v.h", "#define VALUE 10")
        .write_with_old_time("../saved", "#define VALUE 11");
    p.app
        .source("a", &format!("{VALUE_FOR_THE_DEVICE}\nPROBE(a, VALUE)"));
    assert_eq!(p.results(), [10, 2]);
    assert_eq!(p.results(), [11, 2]);
}

on!(a_path_that_is_led_elsewhere_during_the_compile_is_not_lost: hip7);
fn a_path_that_is_led_elsewhere_during_the_compile_is_not_lost(hip: Hip) {
    let mut p = project(hip);
    p.wrap_compiler(
        "$clang \"$@\" || exit
         case \"$*\" in *device-only*a.hip*) if [ -e $root/move ]; then
            (cd $root; sh move; rm move)
         fi;; esac",
    );
    p.app.settings("include = ['../near', '../inc']");
    let cases = [
        ("ln -s ../old/v.h inc", "ln -sf ../new/v.h inc"),
        ("ln -s old now; ln -s ../now/v.h inc", "ln -sfn new now"),
        (
            "rmdir inc; ln -s old now; ln -s now/ inc",
            "ln -sfn new now",
        ),
        ("mv old/v.h inc", "rm -r inc; mv new inc; touch inc/stamp"),
        ("mv old/v.h inc", "ln -s ../new/v.h near"),
    ];
    for (value, (before, during)) in (10..).step_by(2).zip(cases) {
        let script = format!(
            "rm -rf old new now inc near; mkdir old new inc near
             echo '#define VALUE {value}' >old/v.h; echo '#define VALUE {value}+1' >new/v.h
             {before}"
        );
        let mut shell = p.command("sh");
        shell.current_dir(&p.root).args(["-ec", &script]).run().ok();
        let source = format!("{VALUE_FOR_THE_DEVICE}\nPROBE(a, VALUE) // {value}");
        p.app.source("a", &source).write("../move", during);
        assert_eq!(p.results(), [value, 2], "{during}");
        assert_eq!(p.results(), [value + 1, 2], "{during}");
    }
}
