//! cargo-hip is installed once, and each project locks its own hip-build, so their versions differ.

use std::fs;
use std::process::Command;

use hip_tests::versions::*;
use hip_tests::*;

const UPGRADE_CARGO_HIP: [&str; 2] = ["newer than this cargo-hip", "`cargo install cargo-hip`"];
const UPGRADE_HIP_BUILD: [&str; 2] = ["upgrade hip-build", "`cargo update hip-build`"];
const DEVICE_COMPILE: &str = "compile kernels/a.hip [gfx90a]";

/// Its program prints the number in kernels/value.h, which starts as 1.
fn project(hip: Hip) -> Project {
    let p = Project::new(hip).with_own_cache();
    p.app
        .write("kernels/value.h", "#define VALUE 1\n")
        .source("a", "#include \"value.h\"\nPROBE(a, VALUE)")
        .prints(&[], &["a"]);
    p
}

/// Cargo alone misses this change. Returns what the build printed.
#[track_caller]
fn sees_an_older_header(p: &Project, mut build: Command, value: i32) -> String {
    let text = format!("#define VALUE {value}\n");
    p.app.write_with_old_time("kernels/value.h", &text);
    let messages = build.run().messages();
    assert_eq!(p.printed_on("gfx90a"), [value], "{messages}");
    messages
}

#[track_caller]
fn assert_has(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no `{phrase}` in:\n{text}");
    }
}

#[track_caller]
fn assert_compile_commands_name_the_source(p: &Project) {
    let text = p.app.read("compile_commands.json");
    let entries: serde_json::Value = serde_json::from_str(&text).unwrap();
    assert_eq!(entries.as_array().unwrap().len(), 1);
    let source = p.app.dir.join("kernels/a.hip");
    assert_eq!(entries[0]["file"].as_str(), source.to_str());
}

on!(a_project_with_the_first_hip_build: hip5);
fn a_project_with_the_first_hip_build(hip: Hip) {
    let mut p = project(hip);
    p.app.hip_build(&first_hip_build());
    let messages = p.cargo("hip build").messages();
    assert_has(&messages, &[DEVICE_COMPILE, "app (kernels): "]);
    assert!(!messages.contains("upgrade"), "{messages}");
    assert_eq!(p.printed_on("gfx90a"), [1]);
    sees_an_older_header(&p, p.cargo_command("hip build"), 2);

    let plan = p.cargo("hip plan");
    assert_has(&plan.stderr, &UPGRADE_HIP_BUILD);
    assert_has(&plan.ok(), &[DEVICE_COMPILE, "--offload-arch=gfx90a"]);
    let unit = &p.cargo("hip plan --json").json()["units"][0];
    assert!(unit["hip_build_version"].is_null() && unit["steps"][0].is_object());
    assert_has(&p.cargo("hip inspect").ok(), &["a_kernel"]);
    p.cargo("hip compile-commands").ok();
    assert_compile_commands_name_the_source(&p);
    p.cargo("hip verify").fails_with(&UPGRADE_HIP_BUILD);
}

on!(a_project_with_a_later_hip_build: hip5);
fn a_project_with_a_later_hip_build(hip: Hip) {
    let mut p = project(hip);
    p.app.hip_build(&later_hip_build(&p.root.join("later")));
    p.app.script(&format!(
        "println!(\"cargo::rerun-if-env-changed={LATER_FORMATS_VARIABLE}\");\nbuild();"
    ));
    additions_are_skipped(&p);
    a_later_cache_is_named_and_left_alone(&p);

    p.set(LATER_FORMATS_VARIABLE, "details reference");
    later_details_and_reference_are_reported(&p);
    p.set(LATER_FORMATS_VARIABLE, "progress");
    later_progress_is_reported(&p);
    p.set(LATER_FORMATS_VARIABLE, "journal");
    a_later_journal_is_reported(&p);
}

fn additions_are_skipped(p: &Project) {
    let messages = p.cargo("hip build").messages();
    assert_has(
        &messages,
        &[&format!("{DEVICE_COMPILE}\n"), "app (kernels): "],
    );
    assert!(!messages.contains("upgrade"), "{messages}");
    sees_an_older_header(p, p.cargo_command("hip build"), 2);
    let again = p.cargo("hip build").messages();
    assert!(!again.contains("Compiling"), "{again}");

    let plan = p.cargo("hip plan").ok();
    assert_has(
        &plan,
        &[DEVICE_COMPILE, "# sign kernels [spirv]: postponed"],
    );
    let unit = &p.cargo("hip plan --json").json()["units"][0];
    assert_eq!(unit["hip_build_version"], LATER_VERSION);
    let built_in = unit["built_in_steps"].as_array().unwrap();
    assert_eq!(built_in.last().unwrap()["role"], "sign");
    p.verify();
}

fn a_later_cache_is_named_and_left_alone(p: &Project) {
    for line in ["hip cache", "hip cache clear"] {
        assert_has(&p.cargo(line).messages(), &UPGRADE_CARGO_HIP);
    }
    assert_eq!(p.find("objects").len(), 1);
}

fn later_details_and_reference_are_reported(p: &Project) {
    let plan = p.cargo("hip plan --quiet");
    assert_has(&plan.stderr, &UPGRADE_CARGO_HIP);
    assert_has(&plan.ok(), &[DEVICE_COMPILE]);
    p.cargo("hip compile-commands").ok();
    assert_compile_commands_name_the_source(p);
    p.cargo("hip verify --quiet").fails_with(&UPGRADE_CARGO_HIP);
}

fn later_progress_is_reported(p: &Project) {
    let messages = p.cargo("hip check --timings").messages();
    assert_has(&messages, &UPGRADE_CARGO_HIP);
    let timings = fs::read_to_string(p.target().join("cargo-timings/hip-timing.html")).unwrap();
    assert_has(&timings, &["upgrade cargo-hip"]);
    assert_has(&p.cargo("hip plan").ok(), &[DEVICE_COMPILE]);
}

fn a_later_journal_is_reported(p: &Project) {
    assert_has(&p.cargo("hip build").messages(), &UPGRADE_CARGO_HIP);
    let messages = sees_an_older_header(p, p.cargo_command("hip build"), 3);
    assert_has(&messages, &UPGRADE_CARGO_HIP);
    for command in ["plan", "inspect", "verify", "compile-commands"] {
        let error = p
            .cargo(&format!("hip {command}"))
            .fails_with(&UPGRADE_CARGO_HIP);
        assert_has(&error, &["app (kernels)"]);
        assert!(!error.contains("no HIP code"), "{error}");
    }
}

on!(the_first_cargo_hip_with_todays_hip_build: hip5);
fn the_first_cargo_hip_with_todays_hip_build(hip: Hip) {
    let mut p = project(hip);
    p.app.settings("bindings = true");
    p.seed_target();
    let program = first_cargo_hip();
    let first = |line: &str| {
        let mut command = p.command(&program);
        command.env("CARGO", env!("CARGO")).args(line.split(' '));
        command
    };
    let messages = first("build").run().messages();
    assert_has(&messages, &[DEVICE_COMPILE, "app (kernels): "]);
    assert_eq!(p.printed_on("gfx90a"), [1]);
    sees_an_older_header(&p, first("build --timings"), 2);

    assert_has(
        &first("plan").ok(),
        &[DEVICE_COMPILE, "--offload-arch=gfx90a"],
    );
    first("compile-commands").ok();
    assert_compile_commands_name_the_source(&p);
    for line in ["plan --json", "inspect --json"] {
        let released = first(line).run().json();
        assert_keeps(&p.cargo(&format!("hip {line}")).json(), &released, line);
    }
}

/// Every key of `released` must be in `today`, with the same value.
fn assert_keeps(today: &serde_json::Value, released: &serde_json::Value, place: &str) {
    match (today.as_array(), released) {
        (_, serde_json::Value::Object(keys)) => {
            for (key, value) in keys {
                let place = format!("{place}/{key}");
                assert_keeps(today.get(key).expect(&place), value, &place);
            }
        }
        (Some(today), serde_json::Value::Array(released)) => {
            assert_eq!(today.len(), released.len(), "{place}");
            for (today, released) in today.iter().zip(released) {
                assert_keeps(today, released, place);
            }
        }
        _ => assert_eq!(today, released, "{place}"),
    }
}

on!(a_damaged_journal_is_written_again: hip5);
fn a_damaged_journal_is_written_again(hip: Hip) {
    let p = project(hip);
    p.cargo("hip build").ok();
    let journal = p.find("journal").remove(0);
    fs::write(&journal, "damaged").unwrap();
    sees_an_older_header(&p, p.cargo_command("hip build"), 2);
    fs::remove_file(&journal).unwrap();
    sees_an_older_header(&p, p.cargo_command("hip build"), 3);

    p.cargo("hip check").ok();
    for details in p.find("details") {
        fs::write(details, "damaged").unwrap();
    }
    let unit = &p.cargo("hip plan --json").json()["units"][0];
    assert_eq!(unit["hip_build_version"], env!("CARGO_PKG_VERSION"));
}

on!(an_export_passes_between_the_first_hip_build_and_todays: hip5);
fn an_export_passes_between_the_first_hip_build_and_todays(hip: Hip) {
    const HEADER: &str = "extern __device__ int total;
        __global__ void read_total(int *);
        template <class T> __global__ void add(T *out) { *out = total += 10; }
        inline int count() { static int n; return result_of(add<int>) + ++n; }
        struct Pool { int next = 0; Pool() { result_of(read_total); } };
        inline Pool pool;
        inline int take() { static int n; return 100 * ++pool.next + ++n; }";
    let mut p = Project::new(hip);
    let mut base = p.library("base");
    let code = |prefix: &str| {
        format!(
            "{HEADER}
            extern \"C\" int {prefix}_count() {{ return count(); }}
            extern \"C\" int {prefix}_take() {{ return take(); }}
            extern \"C\" int {prefix}_total() {{ return result_of(read_total); }}"
        )
    };
    base.links().settings("export = true").source(
        "base",
        &(code("base")
            + "__device__ int total; __global__ void read_total(int *out) { *out = total; }"),
    );
    p.app
        .depends_on(&["base"])
        .settings("rdc = true\nimport = [\"base\"]")
        .source("app", &code("app"));
    let calls = [
        "base_count",
        "app_count",
        "base_take",
        "app_take",
        "app_total",
    ];
    p.app.prints(&["base"], &calls);

    let (first, today) = (first_hip_build(), repository().join("hip-build"));
    for (exporter, importer) in [(&first, &today), (&today, &first)] {
        base.hip_build(exporter);
        p.app.hip_build(importer);
        assert_eq!(p.results(), [11, 22, 101, 202, 20], "from {exporter:?}");
    }
}
