//! sccache and ccache around the compile steps.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use hip_tests::*;

use crate::inputs::{ONE, TWO, host_project, incbin, set_up, writing_gives_2};
use crate::link_inputs::write_member;

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn checkout(hip: Hip, name: &str) -> Project {
    let p = Project::at(hip, name, &hip.archs).with_own_cache();
    p.app
        .source("a", "#include \"value.h\"\nPROBE(a, VALUE)")
        .write("kernels/value.h", "#define VALUE 1")
        .prints(&[], &["a"]);
    p
}

on!(sccache_shares_device_compiles_through_redis: hip7);
fn sccache_shares_device_compiles_through_redis(hip: Hip) {
    let [mut first, mut second] = ["first", "second"].map(|name| checkout(hip, name));
    let port = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let mut redis = first.command("redis-server");
    redis
        .args([
            "--bind",
            "127.0.0.1",
            "--port",
            &port.to_string(),
            "--save",
            "",
        ])
        .stdout(Stdio::null());
    let _redis = Server(redis.spawn().unwrap());
    wait_until("Redis listens", || {
        TcpStream::connect(("127.0.0.1", port)).is_ok()
    });

    let sccache = toolchains_dir().join("conda-tools/bin/sccache");
    let start = |p: &mut Project| {
        let socket = p.root.join("sccache.socket");
        p.set("SCCACHE_SERVER_UDS", &socket).set(
            "SCCACHE_REDIS_ENDPOINT",
            format!("redis://127.0.0.1:{port}"),
        );
        let mut server = p.command(&sccache);
        let server = Server(
            server
                .env("SCCACHE_START_SERVER", "1")
                .env("SCCACHE_NO_DAEMON", "1")
                .spawn()
                .unwrap(),
        );
        wait_until("sccache listens", || socket.exists());
        server
    };
    let hits = |p: &Project| {
        let stats = p
            .command(&sccache)
            .args(["--show-stats", "--stats-format=json"])
            .run()
            .json();
        let counts = stats["stats"]["cache_hits"]["counts"]
            .as_object()
            .unwrap()
            .clone();
        counts
            .iter()
            .filter(|(language, _)| *language != "Rust")
            .map(|(_, count)| count.as_u64().unwrap())
            .sum::<u64>()
    };

    let _first_server = start(&mut first);
    assert_eq!(first.set("HIP_BUILD_LAUNCHER", &sccache).results(), [1]);
    assert_eq!(hits(&first), 0);

    let _second_server = start(&mut second);
    assert_eq!(
        second
            .set("RUSTC_WRAPPER", &sccache)
            .results_of("hip build"),
        [1]
    );
    assert!(hits(&second) >= 2, "{} hits", hits(&second));
    second.app.write("kernels/value.h", "#define VALUE 2");
    assert_eq!(second.results(), [2]);

    second.app.prints(&[], &["answer"]);
    assert_launcher_sees_every_input(&mut second);
}

on!(ccache_works_too: hip6);
fn ccache_works_too(hip: Hip) {
    let mut p = checkout(hip, "p");
    let dir = p.root.join("ccache");
    p.set("HIP_BUILD_LAUNCHER", "ccache")
        .set("CCACHE_DIR", dir)
        .set("HIP_BUILD_CACHE", "off");
    for value in [1, 2, 1] {
        p.app
            .write("kernels/value.h", &format!("#define VALUE {value}"));
        assert_eq!(p.results(), [value]);
    }
    let stats = p.command("ccache").arg("--print-stats").ok();
    let hits = stats
        .lines()
        .filter_map(|line| line.split_once("_cache_hit\t")?.1.parse::<u32>().ok())
        .sum::<u32>();
    assert!(hits >= 2, "{stats}");
}

on!(ccache_never_returns_the_code_of_other_inputs: hip6);
fn ccache_never_returns_the_code_of_other_inputs(hip: Hip) {
    let mut p = host_project(hip);
    let dir = p.root.join("ccache");
    p.set("HIP_BUILD_LAUNCHER", "ccache").set("CCACHE_DIR", dir);
    // Otherwise it would not trust a file that was written a moment ago.
    p.set("CCACHE_SLOPPINESS", "include_file_mtime,include_file_ctime");
    assert_launcher_sees_every_input(&mut p);
}

fn assert_launcher_sees_every_input(p: &mut Project) {
    p.app
        .write("two/v.h", ONE)
        .write("kernels/t.bin", "\u{1}")
        .write("i.bin", "1");
    for (flags, start, file, text) in [
        ("-Ione -Itwo", "#include <v.h>", "one/v.h", TWO),
        (
            "-w",
            "const int N =\n#embed \"t.bin\"\n;",
            "kernels/t.bin",
            "\u{2}",
        ),
        ("", &incbin("\"\\\"i.bin\\\"\""), "i.bin", "2"),
    ] {
        set_up(p, flags, start);
        writing_gives_2(p, file, text);
    }

    write_member(p, "lib", 1);
    p.app.write("kernels/a.hip", "");
    p.app.settings(
        "flags = ['-nogpuinc']\n\
         device-flags = ['-Xclang', '-mlink-builtin-bitcode', '-Xclang', 'lib/v.bc']",
    );
    p.run_script().ok();
    p.app.write("lib/v.bc", "ruined");
    p.run_script().fails_with(&["v.bc"]);

    let device_libs = p.root.join("bitcode");
    let mut copy = p.command("cp");
    copy.arg("-rL")
        .arg(p.hip.root().join("amdgcn/bitcode"))
        .arg(&device_libs)
        .ok();
    p.app.settings("flags = ['-nogpuinc']");
    p.set("HIP_DEVICE_LIB_PATH", &device_libs).run_script().ok();
    std::fs::write(device_libs.join("ocml.bc"), "ruined").unwrap();
    p.run_script().fails_with(&["ocml.bc"]);
}
