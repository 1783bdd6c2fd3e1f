//! Nothing is compiled twice.

use std::process::Stdio;

use hip_tests::*;

fn two_sources(p: &mut Project, settings: &str) {
    p.app
        .settings(settings)
        .write("include/value.h", "#define VALUE 1")
        .probe("b", "2")
        .prints(&[], &["a", "b"]);
    p.app.source(
        "a",
        "#include <cassert>\n#include \"../include/value.h\"\n#warning mind this\n\
        PROBE(a, VALUE)\n__global__ void c(int x) { assert(x); }",
    );
}

fn files_in(p: &Project, dir: &str) -> Vec<String> {
    let list = p.command("find").args([dir, "-type", "f"]).ok();
    list.lines().map(str::to_owned).collect()
}

on!(profiles_features_clippy_and_going_back_reuse_results: hip7);
fn profiles_features_clippy_and_going_back_reuse_results(hip: Hip) {
    let mut p = Project::new(hip).with_own_cache();
    two_sources(&mut p, "rdc = true");
    p.app.tables(
        "[features]\nmore = []\n[profile.other]\ninherits = \"dev\"\n\
        [profile.dev.package.app]\ndebug-assertions = true",
    );
    assert_eq!(p.results(), [1, 2]);
    assert!(p.target().join("hip-cache").is_dir());
    for line in [
        "clippy",
        "build --features more",
        "build --config profile.dev.package.app.overflow-checks=false",
    ] {
        assert!(
            p.cargo(line).messages().contains("mind this"),
            "the warning is not replayed for {line}"
        );
        assert_eq!(
            (p.steps("ran").len(), p.steps("cached").len()),
            (0, 5),
            "{line}"
        );
    }
    p.cargo("build --config profile.dev.package.app.opt-level=2")
        .ok();
    assert_eq!(
        p.steps("ran"),
        ["compile kernels/a.hip host", "compile kernels/b.hip host"]
    );

    p.app.write("include/value.h", "#define VALUE 5");
    assert_eq!(p.results(), [5, 2]);
    p.app.write("include/value.h", "#define VALUE 1");
    assert_eq!((p.results(), p.steps("ran").len()), (vec![1, 2], 0));

    p.cargo("hip build --offload-arch gfx90a,gfx942").ok();
    assert_eq!(
        p.steps("ran"),
        [
            "compile kernels/a.hip gfx942",
            "compile kernels/b.hip gfx942",
            "link kernels gfx942"
        ]
    );
    for archs in ["gfx90a", "gfx942"] {
        p.cargo(&format!("hip build --offload-arch {archs}")).ok();
        assert_eq!((p.printed_on(archs), p.steps("ran").len()), (vec![1, 2], 0));
    }

    assert!(p.cargo("hip cache").ok().contains("hip-cache\nfiles "));
    let photo = "../target/hip-cache/v1/objects/photo.jpg";
    p.app.write(photo, "mine");
    p.cargo("hip cache clear").ok();
    assert!(p.cargo("hip cache").ok().contains("files      0\n"));
    assert_eq!(files_in(&p, "../target/hip-cache"), [photo]);
}

on!(an_edit_that_leaves_the_bitcode_alone_runs_no_link: hip7);
fn an_edit_that_leaves_the_bitcode_alone_runs_no_link(hip: Hip) {
    let mut p = Project::new(hip);
    p.set("HIP_BUILD_CACHE", "off")
        .app
        .settings("rdc = true")
        .prints(&[], &["host"]);
    for value in [1, 2] {
        p.app.source(
            "a",
            &format!("PROBE(a, 7)\nextern \"C\" int host() {{ return a() + {value}; }}"),
        );
        assert_eq!(p.results(), [7 + value]);
    }
    assert_eq!(p.steps("fresh"), ["link kernels gfx90a"]);
    assert!(!p.target().join("hip-cache").exists());
}

on!(checkouts_share_a_cache_even_at_the_same_time: hip7);
fn checkouts_share_a_cache_even_at_the_same_time(hip: Hip) {
    let mut checkouts = ["one", "two", "a third"].map(|name| Project::at(hip, name, &["gfx90a"]));
    let shared = checkouts[0].root.join("shared");
    checkouts.iter_mut().for_each(|p| {
        two_sources(
            p.set("HIP_BUILD_CACHE", &shared),
            "debug = true\ninclude = [\"include\"]",
        )
    });
    let [one, two, three] = &checkouts;
    let running = [one, two].map(|p| {
        p.script_command("out")
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    });
    assert!(running.map(|mut child| child.wait().unwrap().success()) == [true; 2]);
    assert_eq!((three.results(), three.steps("ran").len()), (vec![1, 2], 0));
    assert!(
        one.code_objects() == three.code_objects() && two.code_objects() == three.code_objects()
    );
    let product =
        String::from_utf8_lossy(&std::fs::read(three.journal().product).unwrap()).into_owned();
    assert!(
        !product.contains("/one/app") && !product.contains("/two/app"),
        "another checkout's path came along"
    );

    three.app.write("include/value.h", "#define VALUE 3");
    assert_eq!(three.results(), [3, 2]);
}

on!(the_size_limit_evicts_precompiled_headers_too: hip7);
fn the_size_limit_evicts_precompiled_headers_too(hip: Hip) {
    let mut p = Project::new(hip).with_own_cache();
    two_sources(p.set("HIP_BUILD_CACHE_SIZE", "1M"), "");
    let photo = "../target/hip-cache/v1/objects/photo.jpg";
    p.seed_target();
    p.app.write_with_old_time(photo, "mine");
    assert_eq!(p.results(), [1, 2]);
    assert_eq!(p.app.read(photo), "mine");
    assert!(p.journal().steps.iter().any(|step| step.pch.is_some()) && p.find("*.pch").is_empty());
    let size = p
        .command("du")
        .arg("-sb")
        .arg(p.target().join("hip-cache"))
        .ok();
    assert!(
        size.split('\t').next().unwrap().parse::<u32>().unwrap() < 1 << 20,
        "{size}"
    );
    super::rebuild::assert_fresh(&p, "hip build");
    p.app.probe("b", "4");
    assert_eq!(p.results(), [1, 4]);
}

on!(the_longest_chain_starts_first: hip7);
fn the_longest_chain_starts_first(hip: Hip) {
    let mut p = Project::new(hip);
    p.wrap_compiler("case \"$*\" in *slow.hip*) sleep 2;; esac; exec $clang \"$@\"");
    p.set("HIP_BUILD_CACHE", "off")
        .app
        .settings("output = \"module\"");
    for value in ["1", "2"] {
        ["a", "slow", "z"]
            .iter()
            .for_each(|name| _ = p.app.probe(name, value));
        p.script_command("out").env("NUM_JOBS", "1").ok();
    }
    let compiles = p
        .journal()
        .steps
        .into_iter()
        .filter(|step| step.role == Role::Compile);
    assert_eq!(
        compiles.min_by_key(|step| step.started).unwrap().subject,
        "kernels/slow.hip"
    );
}
