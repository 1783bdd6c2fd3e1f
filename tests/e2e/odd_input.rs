//! Ordinary input gives the same result as clean input.

use std::os::unix::fs::symlink;

use hip_tests::*;

on!(spaces_quotes_and_other_scripts_in_every_path: hip7);
fn spaces_quotes_and_other_scripts_in_every_path(hip: Hip) {
    for folder in ["my prøject's [1] #$x, 漢=字", "a \"quoted\" one"] {
        let mut p = Project::at(hip, folder, &["gfx90a"]).with_own_cache();
        let prefix = p.root.join("ROCm (new)");
        p.command("cp").arg("-as").arg(hip.root()).arg(&prefix).ok();
        p.set("ROCM_PATH", prefix);
        p.app.settings(
            "rdc = true\nbindings = true\ninclude = [\"in clude\"]\n\
            defines = { TEXT = '\"a b;$(x)\"' }",
        );
        p.app
            .source("it's ü #1", "#include <va lue.h>\nPROBE(a, VALUE)")
            .source("-dash", "PROBE(b, sizeof TEXT)")
            .prints(&[], &["a", "b"]);
        for value in [1, 2] {
            p.app
                .write("in clude/va lue.h", &format!("#define VALUE {value}"));
            assert_eq!(p.results_of("hip build"), [value, 9], "{folder}");
        }
        super::rebuild::assert_fresh(&p, "hip build");
    }
}

on!(line_ends_links_backups_and_a_distributions_flags: hip7);
fn line_ends_links_backups_and_a_distributions_flags(hip: Hip) {
    let mut p = Project::new(hip);
    p.app
        .probe("a", "1")
        .probe("b", "2")
        .prints(&[], &["a", "b"]);
    p.cargo("build").ok();
    let clean = p.code_objects();

    for file in ["Cargo.toml", "kernels/a.hip", "kernels/probe.h"] {
        p.app.write(
            file,
            &format!("\u{feff}{}", p.app.read(file).replace('\n', "\r\n")),
        );
    }
    for backup in [
        "a.hip~",
        "#a.hip#",
        ".a.hip.swp",
        "a.hip.orig",
        "._a.hip",
        ".hidden/c.hip",
    ] {
        p.app.write(&format!("kernels/{backup}"), "not code");
    }
    let kernels = p.app.dir.join("kernels");
    std::fs::rename(kernels.join("b.hip"), p.app.dir.join("b.txt")).unwrap();
    for (target, link) in [
        ("../b.txt", "b.hip"),
        ("a.hip", "again.hip"),
        (".", "loop"),
        ("self", "self"),
        ("gone", ".#a.hip"),
    ] {
        symlink(target, kernels.join(link)).unwrap();
    }
    let flags = "-O2 -flto=auto -ffat-lto-objects -fstack-protector-strong -fcf-protection \
        -specs=/usr/lib/rpm/redhat/redhat-hardened-cc1";
    assert_eq!(
        p.set("CFLAGS", flags)
            .set("CXXFLAGS", flags)
            .script_command("out")
            .run()
            .status
            .code(),
        Some(0)
    );
    assert!(p.code_objects() == clean);
    p.unset("CFLAGS").unset("CXXFLAGS");
    assert_eq!(p.results(), [1, 2]);
    super::rebuild::assert_fresh(&p, "hip build");
    p.app.write("b.txt", &p.app.read("b.txt").replace('2', "3"));
    assert_eq!(p.results(), [1, 3]);
}

on!(a_read_only_workspace_member_is_not_written_to: hip7);
fn a_read_only_workspace_member_is_not_written_to(hip: Hip) {
    let p = Project::new(hip).with_own_cache();
    p.app
        .probe("a", "1")
        .probe("b", "2")
        .prints(&[], &["a"])
        .write(
            "../Cargo.toml",
            "[workspace]\nmembers = [\"app\"]\nresolver = \"2\"",
        );
    std::fs::rename(p.app.dir.join("Cargo.lock"), p.root.join("Cargo.lock")).unwrap();
    let listing = || p.command("find").args([".", "-printf", "%p %T@\n"]).ok();
    let before = listing();
    p.command("chmod").args(["-R", "a-w", "."]).ok();
    let run = p
        .without_privileges(p.cargo_command("hip build -p app"))
        .current_dir(&p.root)
        .run();
    p.command("chmod").args(["-R", "u+w", "."]).ok();
    run.ok();
    assert_eq!((p.printed_on("gfx90a"), listing()), (vec![1], before));
}

on!(a_packaged_crate_builds: hip7);
fn a_packaged_crate_builds(hip: Hip) {
    let p = Project::new(hip);
    p.app.probe("a", "1").prints(&[], &["a"]);
    p.app.write(
        "Cargo.toml",
        &p.app
            .read("Cargo.toml")
            .replace("hip-build = {", "hip-build = { version = \"0.1\","),
    );
    p.app.write(
        ".cargo/config.toml",
        &format!(
            "[patch.crates-io]\nhip-build.path = {:?}",
            repository().join("hip-build")
        ),
    );
    // This builds the unpacked copy, and fails if that writes into it.
    p.cargo("package --exclude-lockfile").ok();
    assert!(p.journal().dir.ends_with("package/app-0.1.0") && p.code_objects().len() == 1);
}

on!(two_thousand_sources_fit_on_the_command_line: hip7);
fn two_thousand_sources_fit_on_the_command_line(hip: Hip) {
    let mut p = Project::new(hip);
    // One real compile stands for the empty sources. The link is real, over all 2,000 files.
    p.wrap_compiler(
        "case \"$*\" in *empty*) ;; *) exec $clang \"$@\";; esac
         for word; do [ \"$last\" = -o ] && out=$word; last=$word; done
         [ -e $root/empty.bc ] || { \
         $clang \"$@\" && cp \"$out\" $root/$$ && exec mv $root/$$ $root/empty.bc; }
         ln $root/empty.bc \"$out\"; echo x: >\"$out.d\"",
    );
    p.set("HIP_BUILD_CACHE", "off")
        .app
        .settings(
            "output = \"module\"\nprecompile = false\n\
            offload-linker = [\"--allow-multiple-definition\"]",
        )
        .probe("real", "1");
    for index in 0..2000 {
        p.app.write(
            &format!("kernels/empty-with-a-rather-long-name-{index}.hip"),
            "",
        );
    }
    p.run_script().ok();
    assert!(
        p.journal()
            .steps
            .iter()
            .any(|step| step.command.concat().len() > 128 << 10)
    );
    assert!(p.code_objects()[0].metadata(hip).contains("real_kernel"));
}
