//! `output = "module"`, and compression.

use hip_tests::*;

on!(a_module_is_aligned_bytes_and_links_no_runtime: hip5, hip7);
fn a_module_is_aligned_bytes_and_links_no_runtime(hip: Hip) {
    let mut p = Project::with_two_archs(hip);
    p.app
        .settings("output = \"module\"\ncode-objects = true\nname = \"gpu\"")
        .probe("a", "1")
        .probe("b", "2")
        .write(
            "src/main.rs",
            r#"include!(concat!(env!("OUT_DIR"), "/gpu.rs"));
        fn main() {
            assert_eq!(BUNDLE, include_bytes!(concat!(env!("OUT_DIR"), "/gpu.hipfb")));
            for (arch, bytes) in CODE_OBJECTS.iter().chain([&("bundle", BUNDLE)]) {
                assert_eq!(bytes.as_ptr() as usize % 4096, 0);
                std::fs::write(format!("../{arch}"), bytes).unwrap();
            }
        }"#,
        );
    p.cargo("run").ok();
    assert!(
        !p.command("readelf")
            .arg("-d")
            .arg(p.program())
            .ok()
            .contains("amdhip")
    );
    let bundled = CodeObject::all_in(&p.root.join("bundle"));
    assert_eq!(bundled.len(), 2);
    for code in bundled {
        assert_eq!(std::fs::read(p.root.join(&code.arch)).unwrap(), code.bytes);
        assert!(
            ["a_kernel", "b_kernel"]
                .iter()
                .all(|name| code.metadata(hip).contains(name))
        );
    }
    let listed = p
        .command(hip.tool("clang-offload-bundler"))
        .args(["-list", "-type=o", "-input=../bundle"])
        .ok();
    assert!(
        listed.contains("hipv4-amdgcn-amd-amdhsa--gfx90a"),
        "{listed}"
    );
}

on!(compression_writes_the_version_that_the_runtime_loads: hip6, hip7);
fn compression_writes_the_version_that_the_runtime_loads(hip: Hip) {
    let mut p = Project::with_two_archs(hip);
    p.app
        .settings("compress = true")
        .probe("a", "1")
        .probe("b", "2")
        .prints(&[], &["a", "b"]);
    p.cargo("build").ok();
    // Debian's build of 6.4 does not load the driver's compressed bundles either.
    if hip.name != "hip64" {
        assert_eq!(p.results(), [1, 2]);
    }
    assert!(
        !std::fs::read(p.program())
            .unwrap()
            .windows(24)
            .any(|bytes| bytes == b"__CLANG_OFFLOAD_BUNDLE__")
    );

    p.app.settings("compress = true\noutput = \"module\"");
    p.run_script().ok();
    assert!(
        std::fs::read(p.root.join("out/kernels.hipfb"))
            .unwrap()
            .starts_with(b"CCOB\x02\0")
    );
    assert_eq!(p.code_objects().len(), 2);
}
