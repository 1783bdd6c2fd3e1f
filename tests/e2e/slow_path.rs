//! A source that cannot use a precompiled header is named, with the cause and a cure that works.

use hip_tests::*;

use crate::precompile::{NAMED, big_header, write_users};

on!(the_summary_and_the_plan_name_the_header_to_precompile: hip7);
fn the_summary_and_the_plan_name_the_header_to_precompile(hip: Hip) {
    let mut p = Project::new(hip);
    p.app.write(
        "kernels/big.h",
        &big_header("\n__device__ inline int value() { return 3; }"),
    );
    write_users(&p, &["a", "b"], "PROBE(NAME, value())");
    let summary = p.cargo("hip build").messages();
    for phrase in [
        "2 sources took the slow path",
        "kernels/a.hip, kernels/b.hip",
        "kernels/big.h:5",
        NAMED,
        "would save",
    ] {
        assert!(summary.contains(phrase), "no `{phrase}` in:\n{summary}");
    }

    // By now the compiles come from the cache, and the cause with them.
    let plan = p.cargo("hip plan --json").json();
    let slow = &plan["units"][0]["slow_paths"][0];
    assert_eq!(
        slow["sources"],
        serde_json::json!(["kernels/a.hip", "kernels/b.hip"])
    );
    assert_eq!(
        (&slow["place"], &slow["compiles"]),
        (&"kernels/big.h:5".into(), &4.into())
    );
    assert!(slow["milliseconds_saved_each"].as_u64().unwrap() > 0);

    write_users(&p, &["a", "b"], "PROBE(NAME, value() + 1)");
    let text = p.cargo("hip plan").ok();
    assert!(
        text.contains("# precompile kernels/big.h [gfx90a]: refused at kernels/big.h:5"),
        "{text}"
    );
    assert!(
        text.contains("# Slow path: kernels/a.hip, kernels/b.hip") && text.contains(NAMED),
        "{text}"
    );

    p.app.settings(NAMED);
    assert!(!p.cargo("hip build").messages().contains("slow path"));
    assert_eq!(
        (p.layer_of("kernels/a.hip"), p.printed_on("gfx90a")),
        ("kernels/big.h".into(), vec![4, 4])
    );
}

on!(sources_that_do_not_start_with_the_named_header: hip7);
fn sources_that_do_not_start_with_the_named_header(hip: Hip) {
    let mut p = Project::new(hip);
    p.app.settings("precompile = [\"big.h\", \"unused.h\"]");
    p.app
        .write("kernels/big.h", &big_header(""))
        .write("kernels/unused.h", "");
    write_users(&p, &["a", "b"], "");
    let start = "#include <hip/hip_runtime.h>";
    p.app.write(
        "kernels/late.hip",
        &format!("{start}\n\nint first;\n#include \"big.h\""),
    );
    p.app.write(
        "kernels/other_order.hip",
        &format!("{start}\n#include <cstdio>\n#include \"big.h\""),
    );
    p.app.write(
        "kernels/without.hip",
        &format!("{start}\n#if 0\n#include \"big.h\"\n#endif"),
    );
    let directives = p.run_script().ok();
    assert!(
        directives.contains("kernels/unused.h (Cargo.toml:")
            && directives.contains("no source starts with it")
    );
    let slow_paths = p.journal().slow_paths;
    let found: Vec<_> = slow_paths
        .iter()
        .map(|slow| (slow.sources.concat(), &*slow.obstacle.place))
        .collect();
    let expected = [
        ("kernels/late.hip", "kernels/late.hip:3"),
        ("kernels/other_order.hip", "kernels/other_order.hip:2"),
    ];
    assert_eq!(
        found,
        expected.map(|(source, place)| (source.to_owned(), place))
    );

    p.app.settings("precompile = [\"kernels/Big.h\"]");
    p.run_script()
        .fails_with(&["`kernels/Big.h` is not in the package", "Cargo.toml:"]);
    p.app.settings("precompile = \"kernels/big.h\"");
    p.run_script()
        .fails_with(&["true, false or a list of headers"]);
}

on!(what_rules_precompiling_out_is_named: hip7);
fn what_rules_precompiling_out_is_named(hip: Hip) {
    let mut p = Project::new(hip);
    p.app
        .settings("output = \"module\"")
        .write("kernels/a.hip", "");
    for flag in [
        "-Wp,-DWHEN=__TIME__",
        "-DWHERE=__BASE_FILE__",
        "--imacros=kernels/a.hip",
    ] {
        p.set("HIPFLAGS", flag).run_script().ok();
        let obstacle = p.slow_path().obstacle;
        assert!(
            obstacle.place == "HIPFLAGS" && obstacle.reason.contains(flag),
            "{obstacle}"
        );
    }
}

on!(a_folder_that_no_prefix_map_can_name: hip7);
fn a_folder_that_no_prefix_map_can_name(hip: Hip) {
    let mut p = Project::at(hip, "a=b", &["gfx90a"]);
    p.app.settings(NAMED).write(
        "kernels/big.h",
        &big_header("constexpr char file[] = __FILE__;"),
    );
    write_users(&p, &["a"], "PROBE(NAME, sizeof file)");
    assert_eq!(p.results(), ["kernels/big.h\0".len() as i32]);
    assert!(p.slow_path().obstacle.reason.contains("a `=`"));
}

on!(a_header_that_fails_to_precompile_is_named: hip7);
fn a_header_that_fails_to_precompile_is_named(hip: Hip) {
    let mut p = Project::new(hip);
    p.wrap_compiler(
        "case \"$*\" in *-emit-pch*) echo 'error: out of luck' >&2; exit 1;; esac\n\
        exec $clang \"$@\"",
    );
    p.app.settings("output = \"module\"").probe("a", "1");
    p.run_script().ok();
    let obstacle = p.slow_path().obstacle;
    assert!(
        obstacle.place == "hip/hip_runtime.h" && obstacle.reason.contains("out of luck"),
        "{obstacle}"
    );
}
