//! Prints the tables of docs/caching.md. Arguments narrow it to the workloads named, such as "RDC", or to "weight".

mod tool;
mod workload;

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use hip_tests::{Hip, Runs};

use crate::tool::{Build, Tool};
use crate::workload::Workload;

/// A measurement is repeated five times, or until it has taken this many seconds.
const PATIENCE: f64 = 20.0;

fn seconds(work: impl FnOnce()) -> f64 {
    let clock = Instant::now();
    work();
    clock.elapsed().as_secs_f64()
}

fn median(mut sample: impl FnMut() -> f64) -> f64 {
    let mut samples = Vec::new();
    while samples.len() < 5 && samples.iter().sum::<f64>() < PATIENCE {
        samples.push(sample());
    }
    samples.sort_by(f64::total_cmp);
    (samples[samples.len() / 2] + samples[(samples.len() - 1) / 2]) / 2.0
}

fn cold(build: &Build) -> f64 {
    let time = median(|| {
        build.make_cold();
        seconds(|| build.run())
    });
    build.check_product();
    time
}

/// `times` has ours, then each peer's.
fn row(title: &str, times: &[f64]) {
    let peer =
        |index: usize| times.get(index).map_or(String::new(), |time| format!("{time:.2} s ({:.1}×)", time / times[0]));
    println!("| {title} | {:.2} s | {} | {} | {} |", times[0], peer(1), peer(2), peer(3));
}

/// Returns the lines for after the table.
fn measure(workload: Workload, hip: Hip, dir: &Path) -> Vec<String> {
    let tools = [Tool::Ours, Tool::CMake, Tool::Cc, Tool::CcWithCcache];
    let new = |tool: Tool| Build::new(tool, workload, hip, dir.join(format!("tool-{}", tool as u8)));
    let mut builds: Vec<Build> = tools.into_iter().take(if workload.files > 100 { 2 } else { 4 }).map(new).collect();
    let (name, mut notes) = (workload.name, Vec::new());
    let first = (name == "12 files").then(|| [0, 2].map(|index| seconds(|| builds[index].run())));
    let cold_times: Vec<f64> = builds.iter().map(cold).collect();
    let (_, megabytes) = builds[0].script_figures();
    row(&format!("{name}, cold"), &cold_times);

    if workload.files > 1 {
        let edited = |build: &Build| {
            let mut versions = 1..;
            median(|| {
                workload.write_source(&build.dir, 0, versions.next().unwrap());
                seconds(|| build.run())
            })
        };
        row(&format!("{name}, one edited"), &builds.iter().map(edited).collect::<Vec<_>>());
    }
    if let Some([ours, cc]) = first {
        let mut moved = |index: usize| {
            median(|| {
                builds[index].change_out_dir();
                seconds(|| builds[index].run())
            })
        };
        // These two have no cache, so a new folder is a cold build.
        row("12 files, new `OUT_DIR`", &[moved(0), cold_times[1], cold_times[2], moved(3)]);
        row("12 files, very first build", &[ours, cold_times[1], cc]);
        let with_bindings = cold(&new(Tool::OursWithBindings));
        notes.push(format!(
            "`bindings = true` adds {:.0}% to the cold 12 files.",
            (with_bindings / cold_times[0] - 1.0) * 100.0
        ));
    }
    if name.ends_with("files") {
        let ours = &builds[0];
        let rerun = median(|| {
            std::fs::File::open(ours.dir.join("Cargo.toml"))
                .unwrap()
                .set_modified(std::time::SystemTime::now())
                .unwrap();
            ours.run();
            ours.script_figures().0
        });
        let mut compile = hip.driver();
        compile.args(["--cuda-device-only", "--offload-arch=gfx90a", "-c", "kernels/k0.hip"]).current_dir(&ours.dir);
        let one_compile = median(|| seconds(|| drop(compile.ok())));
        notes.push(format!(
            "{name}: with nothing to do the script takes {:.0} ms, {:.3} of one plain device compile. It holds at most {megabytes:.0} MB.",
            rerun * 1000.0,
            rerun / one_compile
        ));
    }
    notes
}

/// The CPU seconds that a build dependency costs its users.
fn weight(dependency: &str, dir: &Path) -> f64 {
    let children = || {
        let stat = std::fs::read_to_string("/proc/self/stat").unwrap();
        stat.rsplit(") ")
            .next()
            .unwrap()
            .split(' ')
            .skip(13)
            .take(2)
            .map(|ticks| ticks.parse::<f64>().unwrap() / 100.0)
            .sum::<f64>()
    };
    tool::write_package(dir, dependency, "fn main() {}", "fn main() {}", "");
    median(|| {
        let (_, before) = (std::fs::remove_dir_all(dir.join("target")), children());
        // As cargo compiles a crate from a registry.
        Command::new(env!("CARGO"))
            .env("CARGO_INCREMENTAL", "0")
            .args(["build", "--offline", "--target-dir=target"])
            .current_dir(dir)
            .ok();
        children() - before
    })
}

fn main() {
    let (hip, wanted) = (Hip::named("hip7"), std::env::args().skip(1).collect::<Vec<_>>());
    let is_wanted = |name: &str| wanted.is_empty() || wanted.iter().any(|word| word == name);
    println!("With {} jobs. In brackets, the peer's time over ours.\n", tool::jobs());
    println!("| build | hip-build | CMake + Ninja | cc | cc + ccache |\n| --- | --- | --- | --- | --- |");
    let mut notes = Vec::new();
    for workload in workload::ALL.into_iter().filter(|workload| is_wanted(workload.name)) {
        notes.extend(measure(workload, hip, tempfile::tempdir().unwrap().path()));
    }
    if is_wanted("weight") {
        let [ours, cc] =
            [&tool::on_hip_build(), "cc = \"1\""].map(|name| weight(name, tempfile::tempdir().unwrap().path()));
        notes.push(format!(
            "Compiling hip-build and its dependencies takes {ours:.1} s of CPU, {:.1} times that of cc alone.",
            ours / cc
        ));
    }
    println!("\n- {}", notes.join("\n- "));
}
