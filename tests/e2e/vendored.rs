//! A `-sys` crate as `cargo vendor` leaves it, built with no registry and no network.

use hip_tests::*;

use crate::rebuild::assert_fresh;

on!(a_vendored_crate_builds_offline_and_stays_untouched: hip5);
fn a_vendored_crate_builds_offline_and_stays_untouched(hip: Hip) {
    let mut p = Project::new(hip);
    let mut sys = p.library("sys");
    sys.settings("rdc = true\ninclude = ['api']")
        .source("a", "#include <value.h>\nPROBE(a, VALUE)")
        .write("api/value.h", "#define VALUE 7");
    // A crate from git cannot depend on a path outside its repository.
    let by_path = format!("path = {:?}", repository().join("hip-build"));
    let manifest = sys.read("Cargo.toml").replace(&by_path, "version = '*'");
    sys.write("Cargo.toml", &manifest);
    for line in [
        "init -q",
        "add .",
        "-c user.name=a -c user.email=a@a.invalid commit -qm a",
    ] {
        p.command("git")
            .args(line.split(' '))
            .current_dir(&sys.dir)
            .ok();
    }
    p.app
        .plain_rust()
        .dependency(&format!("sys = {{ git = 'file://{}' }}", sys.dir.display()))
        .tables(&format!("[patch.crates-io]\nhip-build = {{ {by_path} }}"))
        .prints(&["sys"], &["a"]);
    let mut vendor = p.cargo_command("vendor --respect-source-config");
    let config = vendor.env_remove("CARGO_NET_OFFLINE").ok();
    p.app.write(".cargo/config.toml", &config);
    std::fs::remove_dir_all(&sys.dir).unwrap();

    let listing = |p: &Project| {
        p.command("find")
            .args(["vendor", "-printf", "%p %T@\n"])
            .ok()
    };
    let before = listing(&p);
    let empty_home = p.root.join("cargo-home");
    assert_eq!(
        p.set("CARGO_HOME", empty_home).results_of("build --frozen"),
        [7]
    );
    assert_fresh(&p, "build --frozen");
    assert_eq!(listing(&p), before);
}
