//! Launchers return an error where the runtime would crash, or do less than was asked.

use hip_tests::*;

const SPECIAL: &str = "arch-specific = ['special', 'special_number']";

fn built(hip: Hip, archs: &[&'static str], output: &str) -> Project {
    let mut p = Project::at(hip, "p", archs);
    p.app
        .write(
            "kernels/a.hip",
            include_str!("../fixtures/guards/kernels.hip"),
        )
        .write("src/main.rs", include_str!("../fixtures/guards/main.rs"))
        .write(
            "src/gpu.rs",
            include_str!("../../templates/common/src/gpu.rs"),
        );
    p.app
        .settings(&format!("bindings = true\noutput = '{output}'\n{SPECIAL}"));
    p.cargo("build").ok();
    p
}

/// Each of `expected` is an argument for the program, and phrases of the line that it prints.
#[track_caller]
fn expect(p: &Project, gpus: &str, expected: &[(&str, &[&str])]) {
    let mut program = p.on_stand_in(&p.program(), gpus);
    let printed = program.args(expected.iter().map(|(word, _)| word)).ok();
    assert_eq!(printed.lines().count(), expected.len(), "{printed}");
    for (line, (word, phrases)) in printed.lines().zip(expected) {
        let has = |phrase: &&str| line == *phrase || phrase.len() > 2 && line.contains(phrase);
        assert!(phrases.iter().all(has), "{word} on {gpus}: {line}");
    }
}

fn check_sizes(p: &Project) {
    let refused = "HIP error 9: ";
    expect(
        p,
        "gfx90a",
        &[
            ("grid", &[refused, "2^32 or more threads on one axis"]),
            ("block", &[refused, "a block has 2^32"]),
            ("shared", &[refused, "shared memory"]),
            ("over-bounds", &[refused, "65 threads", "at most 64"]),
            ("within-bounds", &["64"]),
            ("over-bounds", &[refused, "at most 64"]),
        ],
    );
}

fn check_arch_specific(p: &Project) {
    let lacking = &["HIP error 98: GPU 0 (gfx90a", "built only for gfx908"];
    expect(
        p,
        "gfx90a",
        &[
            ("special", lacking),
            ("special-variable", lacking),
            ("launch", &["7"]),
            ("variable", &["5"]),
        ],
    );
}

fn check_unbuilt_gpus(p: &Project) {
    let no_code = &[
        "HIP error 209: no code loads on GPU",
        "(gfx906",
        "built for gfx908, gfx90a",
        "`archs`",
    ];
    let unbuilt = [("launch", &no_code[..]), ("variable", no_code)];
    expect(p, "gfx906", &unbuilt);
    let second = [("launch", &["7"][..]), ("1", &["0"]), ("launch", no_code)];
    expect(p, "gfx90a,gfx906", &second);
}

fn check_that_only_the_first_launch_costs(p: &Project) {
    p.app
        .write("count.c", include_str!("../fixtures/guards/count.c"));
    let build = ["-shared", "-fPIC", "count.c", "-o", "count.so"];
    p.command("cc").args(build).ok();
    let preload = format!("./count.so {}", Machine::library().display());
    let mut program = p.on_stand_in(&p.program(), "gfx90a");
    let printed = program.env("LD_PRELOAD", preload).args(["launch"; 3]).ok();
    assert!(printed.ends_with("checked\n7\n7\n7\n"), "{printed}");
}

on!(of_a_library: hip5, hip6, hip7);
fn of_a_library(hip: Hip) {
    let p = built(hip, &["gfx90a", "gfx908"], "static");
    check_sizes(&p);
    check_arch_specific(&p);
    check_that_only_the_first_launch_costs(&p);
    let mut overrun = p.on_stand_in(&p.program(), "gfx90a");
    let overrun = overrun.arg("overrun").run().stderr;
    assert!(overrun.contains("are not device memory"), "{overrun}");

    if hip.runtime < (6, 0) {
        // This runtime ends the program in the first HIP call, before any launcher.
        let mut program = p.on_stand_in(&p.program(), "gfx906");
        let abort = program.arg("launch").run();
        abort.fails_with(&["hipErrorNoBinaryForGpu"]);
        return;
    }
    check_unbuilt_gpus(&p);
    expect(&p, "gfx90a,gfx906", &[("stream-of-second", &["GPU 1"])]);
    expect(&p, "gfx90a,gfx90a", &[("legacy-stream", &["7"])]);
    let blocked = &["GPU 1 (gfx90a", "stops at GPU 0", "ROCR_VISIBLE_DEVICES"];
    expect(&p, "gfx906,gfx90a", &[("1", &["0"]), ("launch", blocked)]);
    let mut program = p.on_stand_in(&p.program(), "gfx906,gfx90a");
    program.env("ROCR_VISIBLE_DEVICES", "1");
    assert_eq!(program.arg("launch").ok(), "7\n");
}

on!(of_a_module: hip5, hip6, hip7);
fn of_a_module(hip: Hip) {
    let p = built(hip, &["gfx90a", "gfx908"], "module");
    check_sizes(&p);
    check_arch_specific(&p);
    check_that_only_the_first_launch_costs(&p);
    check_unbuilt_gpus(&p);
}
