//! sccache and ccache around the compile steps.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use hip_tests::*;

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
