//! The situations that are timed: a cold build, an edit, a new `OUT_DIR`, and nothing to do.

use hip_tests::{Hip, Runs};

use crate::table::{Times, print_row};
use crate::timing::{ROUNDS, median, medians, seconds};
use crate::tool::{Build, Tool};
use crate::workload::{Edit, Workload};

/// Prints the workload's rows, and returns its lines for after the table.
pub fn workload(workload: Workload, cmake_only: bool) -> Vec<String> {
    let (name, hip) = (workload.name, Hip::named("hip7"));
    let dir = tempfile::tempdir().unwrap();
    let mut builds = Vec::new();
    for &tool in workload.tools {
        if !(cmake_only && matches!(tool, Tool::Cc | Tool::CcWithCcache)) {
            let dir = dir.path().join(format!("tool-{}", tool as u8));
            builds.push(Build::new(tool, workload, hip, dir));
        }
    }

    // This must come before anything else compiles the dependencies.
    let first = (name == "12 files").then(|| very_first(&mut builds));
    let cold = cold(&mut builds, workload.rounds);
    let cold_megabytes = builds[0].script_figures().megabytes;
    print_rows(name, "cold", &cold);

    let mut notes = Vec::new();
    if cold.contains_key(&Tool::OursWithBindings) {
        notes.push(bindings_note(name, &mut builds));
        builds.retain(|build| build.tool != Tool::OursWithBindings);
    }
    match workload.edit {
        Some(Edit::Kernel) => print_rows(name, "one edited", &kernel_edited(&mut builds)),
        Some(Edit::UnusedFunction) => {
            // Only the first edit counts, since it may leave something that helps the next.
            let times = edited(&mut builds, 1);
            print_rows(name, "unused function added to the header", &times);
        }
        None => {}
    }
    if let Some(mut first) = first {
        print_rows(name, "new `OUT_DIR`", &new_out_dir(&mut builds, &cold));
        first.insert(Tool::CMake, cold[&Tool::CMake]);
        print_rows(name, "very first build", &first);
    }
    match name {
        "12 files" | "120 files" => notes.push(overhead_note(&builds[0], cold_megabytes)),
        "memory" => notes.push(memory_note(&builds[0], cold_megabytes)),
        _ => {}
    }
    notes
}

/// Prints a row for each way that we built, against the same times of the peers.
fn print_rows(name: &str, situation: &str, times: &Times) {
    print_row(&format!("{name}, {situation}"), Tool::Ours, times);
    if times.contains_key(&Tool::OursWithNoSetting) {
        print_row(
            &format!("{name}, no setting, {situation}"),
            Tool::OursWithNoSetting,
            times,
        );
    }
}

/// Times each build in turn, straight after `prepare`.
fn time<'a>(
    builds: impl IntoIterator<Item = &'a mut Build>,
    rounds: usize,
    prepare: fn(&mut Build),
) -> Times {
    let mut builds: Vec<&mut Build> = builds.into_iter().collect();
    let times = medians(&mut builds, rounds, |build| {
        prepare(build);
        seconds(|| build.run())
    });
    builds.iter().map(|build| build.tool).zip(times).collect()
}

fn very_first(builds: &mut [Build]) -> Times {
    time(
        builds
            .iter_mut()
            .filter(|build| matches!(build.tool, Tool::Ours | Tool::Cc)),
        1,
        |_| {},
    )
}

fn cold(builds: &mut [Build], rounds: usize) -> Times {
    let times = time(builds.iter_mut(), rounds, |build| build.make_cold());
    builds.iter().for_each(Build::check_product);
    times
}

fn edited(builds: &mut [Build], rounds: usize) -> Times {
    let times = time(builds.iter_mut(), rounds, Build::edit);
    builds.iter().for_each(Build::check_product);
    times
}

fn kernel_edited(builds: &mut [Build]) -> Times {
    let before: Vec<_> = builds.iter().map(Build::code_objects).collect();
    let times = edited(builds, ROUNDS);
    for (build, before) in builds.iter().zip(before) {
        assert!(
            build.code_objects() != before,
            "{:?} missed the edit",
            build.tool
        );
    }
    times
}

/// For a tool with no cache, a new folder is a cold build.
fn new_out_dir(builds: &mut [Build], cold: &Times) -> Times {
    let has_cache = |build: &&mut Build| matches!(build.tool, Tool::Ours | Tool::CcWithCcache);
    let mut times = cold.clone();
    times.extend(time(
        builds.iter_mut().filter(has_cache),
        ROUNDS,
        Build::change_out_dir,
    ));
    times
}

/// The difference is small, so the two take more turns, with no other tool between them.
fn bindings_note(name: &str, builds: &mut [Build]) -> String {
    let is_ours = |build: &&mut Build| matches!(build.tool, Tool::Ours | Tool::OursWithBindings);
    let pair = builds.iter_mut().filter(is_ours);
    let times = time(pair, 3 * ROUNDS, |build| build.make_cold());
    let percent = (times[&Tool::OursWithBindings] / times[&Tool::Ours] - 1.0) * 100.0;
    format!("`bindings = true` adds {percent:.0}% to the cold {name}.")
}

fn overhead_note(ours: &Build, cold_megabytes: f64) -> String {
    let mut compile = ours.hip.driver();
    compile.args([
        "--cuda-device-only",
        "--offload-arch=gfx90a",
        "-c",
        "kernels/k0.hip",
    ]);
    compile.current_dir(&ours.dir);

    let (mut reruns, mut compiles) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        reruns.push(ours.rerun_script().seconds);
        compiles.push(seconds(|| drop(compile.ok())));
    }
    let rerun = median(reruns);
    format!(
        "{}: with nothing to do the script takes {:.0} ms, {:.3} of one plain device compile. \
         It holds at most {cold_megabytes:.0} MB.",
        ours.workload.name,
        rerun * 1000.0,
        rerun / median(compiles)
    )
}

fn memory_note(ours: &Build, cold_megabytes: f64) -> String {
    let reruns: Vec<_> = (0..ROUNDS).map(|_| ours.rerun_script()).collect();
    let megabytes = reruns
        .iter()
        .map(|rerun| rerun.megabytes)
        .fold(0.0, f64::max);
    let time = median(reruns.iter().map(|rerun| rerun.seconds).collect());
    format!(
        "With a 200 MB device array, the script holds at most {cold_megabytes:.0} MB cold. \
         With nothing to do it holds {megabytes:.0} MB and takes {:.0} ms.",
        time * 1000.0
    )
}
